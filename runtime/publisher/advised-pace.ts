import { setTimeout as sleep } from 'node:timers/promises'

/** Each turn takes this many seconds' worth of records. */
const TURN_S = 0.1
/** The rate may have risen meanwhile. */
const LONGEST_SLEEP_MS = 1000

/** Holds one flow of records to a rate that may change. */
export class AdvisedPace {
  readonly #perSecond: () => number
  #lastAt = Number.NEGATIVE_INFINITY
  #lastCount = 0
  #lastRate = Infinity

  constructor(perSecond: () => number) {
    this.#perSecond = perSecond
  }

  /** Waits until more may go, and returns how many: none if that is not before `giveUpAt`. */
  async turn(signal: AbortSignal, giveUpAt = Infinity): Promise<number> {
    for (;;) {
      const rate = this.#perSecond()
      const now = performance.now()
      // What went at a higher rate is not paid for again at a lower one.
      const waitMs = this.#lastAt + (1000 * this.#lastCount) / Math.max(rate, this.#lastRate) - now
      if (waitMs <= 0) return Math.ceil(rate * TURN_S)
      if (now >= giveUpAt) return 0
      await sleep(Math.min(waitMs, giveUpAt - now, LONGEST_SLEEP_MS), undefined, { signal })
    }
  }

  /** Call it as they begin to go. */
  took(count: number): void {
    this.#lastAt = performance.now()
    this.#lastCount = count
    this.#lastRate = this.#perSecond()
  }
}
