import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import { FencedError, messageOf, UnavailableError } from '../../core/errors.ts'
import type { Sink } from '../../core/topic.ts'
import { COMMIT_UNANSWERED } from '../../state/mysql/mysql-errors.ts'
import type { Parcel } from '../../state/mysql/spool.ts'
import { prepareSink } from '../prepare-serdes.ts'
import { AdvisedPace } from './advised-pace.ts'
import { Courier } from './courier.ts'
import type { Drainer } from './drainer.ts'
import { type PublisherHost, ROUND_RECORDS } from './publisher-host.ts'

const RETRY_MS = 250

interface Waiting extends PromiseWithResolvers<void> {
  readonly parcel: Parcel
  readonly since: number
}

/** Parcels that go together. */
interface Round {
  readonly parcels: readonly Parcel[]
  /** They have waited their whole timeout for the advised rate. */
  readonly overdue: boolean
  /** Set while they are in a transaction that may have committed. */
  receipt: string | undefined
}

function mayPass(error: unknown): boolean {
  return error instanceof UnavailableError || error instanceof FencedError
}

/** One process's records for one topic, in the order of their `send`. Each round goes to Kafka, or else to the spool. */
export class TopicLine {
  readonly courier: Courier
  /** Resolves once no encoded record waits. */
  idle: Promise<void> = Promise.resolve()
  #preparing: Promise<unknown> | undefined
  readonly #host: PublisherHost
  readonly #drainer: Drainer | undefined
  readonly #topic: string
  readonly #pace: AdvisedPace
  readonly #waiting: Waiting[] = []

  constructor(host: PublisherHost, drainer: Drainer | undefined, topic: string) {
    this.#host = host
    this.#drainer = drainer
    this.#topic = topic
    this.courier = new Courier(host.transport, host.settings.name, topic)
    this.#pace = new AdvisedPace(() => host.rates.perSecond(topic))
  }

  /** Returns what to wait for, until the topic's serdes can encode. All get one promise, so they go on in order. */
  prepare(topic: Sink<never>): Promise<unknown> | undefined {
    if (this.#preparing) return this.#preparing
    const end = (): void => {
      this.#preparing = undefined
    }
    this.#preparing = prepareSink(topic, false)
    this.#preparing?.then(end, end)
    return this.#preparing
  }

  send(parcel: Parcel): Promise<void> {
    const waiting = { parcel, since: performance.now(), ...Promise.withResolvers<void>() }
    if (this.#waiting.push(waiting) === 1) this.idle = this.#work()
    return waiting.promise
  }

  /** Resolves once nothing waits. */
  async finished(): Promise<void> {
    await this.#preparing?.catch(() => {})
    await this.idle
  }

  async #work(): Promise<void> {
    const { problems, settings, signal } = this.#host
    const activity = `sending to ${this.#topic}`
    // Sends that are made together go together.
    await setImmediate()
    while (this.#waiting.length > 0) {
      try {
        const allowed = await this.#pace.turn(signal, this.#waiting[0].since + settings.timeout)
        const count = Math.min(ROUND_RECORDS, allowed || Infinity, this.#waiting.length)
        if (allowed > 0) this.#pace.took(count)
        const parcels = this.#waiting.slice(0, count).map(({ parcel }) => parcel)
        await this.#deliver({ parcels, overdue: allowed === 0, receipt: undefined })
        for (const { resolve } of this.#waiting.splice(0, count)) resolve()
        problems.passed(activity)
      } catch (error) {
        if (!signal.aborted) problems.failed(activity, error)
        // Those behind go too, or they would overtake the caller's next try.
        for (const { reject } of this.#waiting.splice(0)) reject(signal.aborted ? signal.reason : error)
      }
    }
  }

  async #deliver(round: Round): Promise<void> {
    const { settings, metrics, signal } = this.#host
    const drainer = this.#drainer
    const giveUpAt = performance.now() + (round.overdue ? 0 : settings.timeout)
    for (; ; await sleep(RETRY_MS, undefined, { signal })) {
      let cause: unknown = round.overdue
        ? 'The advised rate is lower than the rate of sending.'
        : 'Earlier records wait in the spool, and MySQL is unreachable.'
      if (!round.overdue && !(await drainer?.holds(this.#topic))) {
        try {
          await this.#publish(round)
          return metrics.published(this.#topic, round.parcels.length)
        } catch (error) {
          if (!mayPass(error) && !round.receipt) throw error
          cause = error
          // That took a while, and a write to a MySQL that has since gone would leave the records in doubt.
          if (drainer?.reachable) await drainer.look()
        }
      }
      if (drainer?.reachable) {
        try {
          await drainer.add(this.#topic, round.parcels, round.receipt)
          return metrics.spooled(this.#topic, round.parcels.length)
        } catch (error) {
          if (Object(error).code === COMMIT_UNANSWERED) throw inDoubt(error)
          cause = error
        }
      }
      if (performance.now() < giveUpAt) continue
      throw round.receipt
        ? inDoubt(cause)
        : new UnavailableError('NOT_SENT', `The record was not sent. ${messageOf(cause)}`)
    }
  }

  async #publish(round: Round): Promise<void> {
    if (round.receipt && (await this.#host.transport.settle(round.receipt))) return
    round.receipt = undefined
    round.receipt = await this.courier.prepare(round.parcels)
    await this.courier.commit()
  }
}

function inDoubt(cause: unknown): UnavailableError {
  return new UnavailableError('SEND_IN_DOUBT', `The record may or may not be published. ${messageOf(cause)}`)
}
