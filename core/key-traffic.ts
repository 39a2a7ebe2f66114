const WINDOW_MS = 1000
/** A key's count is too low by at most the window's total divided by this. */
const COUNTERS = 1024

export interface KeyRates {
  readonly perSecond: number
  /** Busiest first. */
  readonly keys: readonly (readonly [key: string, perSecond: number])[]
}

/** Finds the busiest keys of each second in fixed memory, by Misra and Gries' method. */
export class KeyTraffic {
  #counts = new Map<string, number>()
  #total = 0
  #window = 0
  #last: { readonly counts: ReadonlyMap<string, number>; readonly total: number } | undefined

  /** Returns the key's count in this second so far. */
  add(key: string, weight: number, now: number): number {
    this.#roll(now)
    this.#total += weight
    const count = (this.#counts.get(key) ?? 0) + weight
    this.#counts.set(key, count)
    if (this.#counts.size > COUNTERS) {
      for (const [other, its] of this.#counts) {
        if (its > weight) this.#counts.set(other, its - weight)
        else this.#counts.delete(other)
      }
    }
    return count
  }

  /** Of the last whole second. */
  rates(now: number, most: number): KeyRates {
    this.#roll(now)
    const { counts = [], total = 0 } = this.#last ?? {}
    return { perSecond: total, keys: [...counts].sort((a, b) => b[1] - a[1]).slice(0, most) }
  }

  #roll(now: number): void {
    const window = Math.floor(now / WINDOW_MS)
    if (window === this.#window) return
    this.#last = window === this.#window + 1 ? { counts: this.#counts, total: this.#total } : undefined
    this.#counts = new Map()
    this.#total = 0
    this.#window = window
  }
}
