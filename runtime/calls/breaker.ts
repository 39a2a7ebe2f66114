import type { BreakerSettings } from '../../processors/async/dependency.ts'

export const BREAKER_STATES = ['closed', 'open', 'half-open'] as const
export type BreakerState = (typeof BREAKER_STATES)[number]

const BUCKETS = 10

interface Bucket {
  readonly number: number
  calls: number
  failures: number
}

/** What the breaker remembers of a key whose last call failed. */
export interface KeyHistory {
  /** How many calls had succeeded by then. */
  successesAtFailure: number | undefined
  /** It has failed again though other calls succeeded in between, so the fault is likely its own. */
  suspect: boolean
}

/** Tells an outage from records that fail. Suspect keys can neither open it alone nor keep it from closing. */
export class Breaker {
  state: BreakerState = 'closed'
  readonly settings: BreakerSettings
  #buckets: Bucket[] = []
  #successes = 0
  #probesPassed = 0
  #failuresInRow = 0
  #lastFailed: KeyHistory | undefined

  constructor(settings: BreakerSettings) {
    this.settings = settings
  }

  /** How many calls that began in this state may be in flight. */
  get allowance(): number {
    if (this.state === 'half-open') return this.settings.probes - this.#probesPassed
    return this.state === 'closed' ? Infinity : 0
  }

  /** `current` is false for a call that began before the last change of state. */
  succeeded(key: KeyHistory, now: number, current: boolean): void {
    const wasSuspect = this.#isSuspect(key)
    key.successesAtFailure = undefined
    key.suspect = false
    this.#successes++
    this.#failuresInRow = 0
    if (!current) return
    if (this.state === 'closed' && !wasSuspect) this.#bucketAt(now).calls++
    else if (this.state === 'half-open' && ++this.#probesPassed >= this.settings.probes) this.enter('closed')
  }

  failed(key: KeyHistory, now: number, current: boolean): void {
    key.suspect = this.#isSuspect(key)
    key.successesAtFailure = this.#successes
    if (!current) return
    if (!key.suspect || key !== this.#lastFailed) this.#failuresInRow++
    this.#lastFailed = key
    const opens =
      this.#failuresInRow >= this.settings.minCalls ||
      (!key.suspect && (this.state === 'half-open' || this.#failsTooOften(now)))
    if (opens) this.enter('open')
  }

  #isSuspect({ suspect, successesAtFailure = Infinity }: KeyHistory): boolean {
    return suspect || this.#successes > successesAtFailure
  }

  #failsTooOften(now: number): boolean {
    const bucket = this.#bucketAt(now)
    bucket.calls++
    bucket.failures++
    const calls = this.#buckets.reduce((sum, each) => sum + each.calls, 0)
    const failures = this.#buckets.reduce((sum, each) => sum + each.failures, 0)
    return calls >= this.settings.minCalls && failures / calls >= this.settings.failureRate
  }

  #bucketAt(now: number): Bucket {
    const number = Math.floor((now * BUCKETS) / this.settings.window)
    if (this.#buckets[0]?.number !== number) {
      this.#buckets = [
        { number, calls: 0, failures: 0 },
        ...this.#buckets.filter((old) => old.number > number - BUCKETS),
      ]
    }
    return this.#buckets[0]
  }

  enter(state: BreakerState): void {
    this.state = state
    this.#buckets = []
    this.#probesPassed = this.#failuresInRow = 0
  }
}
