import { z } from 'zod'
import { KeyTraffic } from './key-traffic.ts'
import { callback } from './options.ts'
import { type Duration, durationOption } from './units.ts'

export interface HotKeyOptions<V> {
  /** A key with more records than this in a second is spread over all partitions. */
  readonly abovePerSecond: number
  /** It is gathered again once it has stayed below that for this long. `1m` by default. */
  readonly coolAfter?: Duration
  /** What places a spread key's records. Those with the same result keep their order while it is spread. */
  readonly spreadBy: (value: V) => string | number
}

export const hotKeyOptions = z.strictObject({
  abovePerSecond: z.number().min(1),
  coolAfter: durationOption.prefault('1m'),
  spreadBy: callback,
})

export type Spreading = z.output<typeof hotKeyOptions>

/** With this many hot keys, the load is even without spreading more. */
const MOST_HOT = 100

/** Knows which keys are hot. */
export class Spreader {
  readonly traffic = new KeyTraffic()
  readonly spreading: Spreading
  readonly #hotUntil = new Map<string, number>()

  constructor(spreading: Spreading) {
    this.spreading = spreading
  }

  /** Counts a record, and tells whether it is to be spread. */
  spreads(key: string, now: number): boolean {
    const { abovePerSecond, coolAfter } = this.spreading
    if (this.traffic.add(key, 1, now) > abovePerSecond) this.heat(key, now + coolAfter, now)
    return (this.#hotUntil.get(key) ?? 0) > now
  }

  heat(key: string, until: number, now: number): void {
    const known = this.#hotUntil.get(key)
    if (known !== undefined || this.hot(now).length < MOST_HOT) this.#hotUntil.set(key, Math.max(until, known ?? 0))
  }

  hot(now: number): [key: string, until: number][] {
    for (const [key, until] of this.#hotUntil) if (until <= now) this.#hotUntil.delete(key)
    return [...this.#hotUntil]
  }
}
