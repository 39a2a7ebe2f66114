import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { UnavailableError } from '../../core/errors.ts'
import type { Problems } from '../instance/problems.ts'
import type { PublisherSettings } from './publisher-options.ts'

const POLL_MS = 1000
const REPLY_MS = 5000
/** Advice that cannot be renewed lapses, so that an app that is gone does not hold its producers back for ever. */
const LAPSE_MS = 30_000
/** Each turn takes this many seconds' worth of records. */
const TURN_S = 0.1

const adviceShape = z.record(z.string(), z.object({ advisedPerSecond: z.number().positive().nullable() }))

/** The rates that a consuming app advises, kept up to date. */
export class AdvisedRates {
  readonly #advice: PublisherSettings['advice']
  #rates = new Map<string, number | null>()
  #heardAt = 0

  constructor(advice: PublisherSettings['advice']) {
    this.#advice = advice
  }

  /** This process's share. Infinity if there is no limit. */
  perSecond(topic: string): number {
    const rate = performance.now() - this.#heardAt < LAPSE_MS ? this.#rates.get(topic) : undefined
    return (rate ?? Infinity) * (this.#advice?.share ?? 1)
  }

  async follow(problems: Problems, signal: AbortSignal): Promise<void> {
    while (this.#advice && !signal.aborted) {
      try {
        const response = await fetch(this.#advice.url, {
          signal: AbortSignal.any([signal, AbortSignal.timeout(REPLY_MS)]),
        })
        const text = await response.text()
        if (!response.ok) throw new Error(`The status was ${response.status}.`)
        const advice = Object.entries(adviceShape.parse(JSON.parse(text)))
        this.#rates = new Map(advice.map(([topic, { advisedPerSecond }]) => [topic, advisedPerSecond]))
        this.#heardAt = performance.now()
        problems.passed('advice')
      } catch {
        const message = 'The advice URL did not give advice. It should be the /advice of a running app.'
        if (!signal.aborted) problems.failed('advice', new UnavailableError('NO_ADVICE', message))
      }
      await sleep(POLL_MS, undefined, { signal }).catch(() => {})
    }
  }
}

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
      await sleep(Math.min(waitMs, giveUpAt - now, POLL_MS), undefined, { signal })
    }
  }

  /** Call it as they begin to go. */
  took(count: number): void {
    this.#lastAt = performance.now()
    this.#lastCount = count
    this.#lastRate = this.#perSecond()
  }
}
