import { z } from 'zod'
import { UnavailableError } from '../../core/errors.ts'
import { pause } from '../../core/pause.ts'
import type { Problems } from '../instance/problems.ts'
import type { PublisherSettings } from './publisher-options.ts'

const POLL_MS = 1000
const REPLY_MS = 5000
/** Advice that cannot be renewed lapses, so that an app that is gone does not hold its producers back for ever. */
const LAPSE_MS = 30_000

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
      await pause(POLL_MS, signal)
    }
  }
}
