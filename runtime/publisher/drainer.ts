import { pause } from '../../core/pause.ts'
import type { Spool, SpoolTurn } from '../../state/mysql/spool.ts'
import { AdvisedPace } from './advised-pace.ts'
import { Courier } from './courier.ts'
import { type PublisherHost, ROUND_RECORDS } from './publisher-host.ts'

const POLL_MS = 100
const RETRY_MS = 1000
const SPOOL = 'spool'

interface Route {
  readonly courier: Courier
  readonly pace: AdvisedPace
  draining: boolean
}

/**
 * Moves the spool to Kafka, each topic in order and each record once. A transaction's receipt is stored before it
 * commits, so after a crash any process can learn from Kafka whether it did.
 */
export class Drainer {
  /** Whether MySQL answered when last asked. */
  reachable = true
  readonly #host: PublisherHost
  readonly #spool: Spool
  readonly #routes = new Map<string, Route>()
  #waiting = new Set<string>()
  #adds = 0

  constructor(host: PublisherHost, spool: Spool) {
    this.#host = host
    this.#spool = spool
  }

  /** Whether the topic has spooled records, which a new one must not overtake. With MySQL down, as last known. */
  async holds(topic: string): Promise<boolean> {
    if (this.reachable) await this.look()
    return this.#waiting.has(topic)
  }

  /** If this rejects, they may have been added. */
  add(...given: Parameters<Spool['add']>): Promise<void> {
    return this.#spool.add(...given).finally(() => {
      this.#adds++
      this.#waiting.add(given[0])
    })
  }

  /** Returns whether the spool is known to be empty. */
  async look(): Promise<boolean> {
    const { problems, signal, metrics } = this.#host
    try {
      const adds = this.#adds
      const found = await this.#spool.topics()
      // What was added while the question was out may not be in the answer.
      this.#waiting = new Set(adds === this.#adds ? found : [...found, ...this.#waiting])
      this.reachable = true
      problems.passed(SPOOL)
      metrics.spooling(this.#waiting)
    } catch (error) {
      this.reachable = false
      if (!signal.aborted) problems.failed(SPOOL, error)
    }
    return this.reachable && this.#waiting.size === 0
  }

  async run(): Promise<void> {
    const { signal } = this.#host
    while (!signal.aborted) {
      await this.look()
      if (this.reachable) for (const topic of this.#waiting) void this.#drain(topic)
      await pause(this.reachable ? POLL_MS : RETRY_MS, signal)
    }
  }

  async #drain(topic: string): Promise<void> {
    const { transport, settings, rates, problems, signal } = this.#host
    const route = this.#routes.get(topic) ?? {
      courier: new Courier(transport, settings.name, topic),
      pace: new AdvisedPace(() => rates.perSecond(topic)),
      draining: false,
    }
    this.#routes.set(topic, route)
    if (route.draining) return
    route.draining = true
    try {
      for (let more = true; more; ) {
        const limit = Math.min(ROUND_RECORDS, await route.pace.turn(signal))
        more = false
        await this.#spool.takeTurn(topic, async (turn) => {
          more = await this.#round(topic, route, turn, limit)
        })
      }
      problems.passed(`draining ${topic}`)
    } catch (error) {
      route.courier.abandon()
      if (!signal.aborted) problems.failed(`draining ${topic}`, error)
      await pause(RETRY_MS, signal)
    }
    route.draining = false
  }

  /** Returns whether there was anything to do. */
  async #round(topic: string, { courier, pace }: Route, turn: SpoolTurn, limit: number): Promise<boolean> {
    const { transport, metrics } = this.#host
    const parcels = await turn.read(limit)
    if (parcels.length === 0) return false
    const [{ receipt }] = parcels
    if (receipt === undefined) {
      pace.took(parcels.length)
      await turn.mark(parcels, await courier.prepare(parcels))
      await courier.commit()
    } else if (!(await transport.settle(receipt))) {
      await turn.mark(parcels, undefined)
      return true
    }
    await turn.remove(parcels)
    metrics.published(topic, parcels.length)
    await courier.renew()
    return true
  }
}
