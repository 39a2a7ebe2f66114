import { type Address, formatAddress } from '../../core/address.ts'
import { UnavailableError } from '../../core/errors.ts'
import type { TopicPartition } from '../transport.ts'
import { nameOf } from '../transport-errors.ts'
import type { Cluster, Leader, TopicLayout } from './cluster.ts'
import { allEnded, refusalError, Setback } from './setback.ts'

/** Why a partition cannot be found: a refusal, or undefined if it does not exist. */
export type NotFound = (target: TopicPartition, refusal: string | undefined) => Error

export type Led<Item> = Item & { readonly leader: Leader }

const notFound: NotFound = (target, refusal) =>
  refusal
    ? refusalError(refusal, `describe topic "${target.topic}"`)
    : new UnavailableError('KAFKA_UNAVAILABLE', `Kafka has no ${nameOf(target)}.`)

/** Routes requests to partition leaders, which it remembers until a request fails. */
export class Leaders {
  readonly #cluster: Cluster
  readonly #notFound: NotFound
  readonly #layouts = new Map<string, TopicLayout>()

  constructor(cluster: Cluster, explain: NotFound = notFound) {
    this.#cluster = cluster
    this.#notFound = explain
  }

  /** Calls `ask` for each leader with its share of the items, and waits for all of them. */
  async each<Item extends TopicPartition>(
    items: readonly Item[],
    ask: (address: Address, share: Led<Item>[]) => Promise<void>,
  ): Promise<void> {
    try {
      const shares = Map.groupBy(await this.find(items), ({ leader }) => formatAddress(leader.address))
      await allEnded(shares.values().map((share) => ask(share[0].leader.address, share)))
    } catch (error) {
      if (!(error instanceof Setback && error.outcome === 'busy')) this.forget()
      throw error
    }
  }

  async find<Item extends TopicPartition>(items: readonly Item[]): Promise<Led<Item>[]> {
    const known = this.#attach(items, this.#layouts)
    if (known) return known
    const names = items.map(({ topic }) => topic)
    const { topics, refusals } = await this.#cluster.view(names)
    for (const [name, layout] of topics) this.#layouts.set(name, layout)
    const found = this.#attach(items, topics)
    if (found) return found

    const refused = items.find(({ topic }) => refusals.has(topic))
    if (refused) throw this.#notFound(refused, refusals.get(refused.topic))
    const lost = items.filter(({ topic, partition }) => !topics.get(topic)?.leaders[partition])
    const absent = lost.find(({ topic, partition }) => partition >= (topics.get(topic)?.leaders.length ?? 0))
    if (absent && (await this.#absentEverywhere(absent))) throw this.#notFound(absent, undefined)
    throw new Setback('refused', `Kafka has no leader for ${nameOf(lost[0])}.`)
  }

  forget(): void {
    this.#layouts.clear()
  }

  #attach<Item extends TopicPartition>(
    items: readonly Item[],
    layouts: ReadonlyMap<string, TopicLayout>,
  ): Led<Item>[] | undefined {
    const led: Led<Item>[] = []
    for (const item of items) {
      const leader = layouts.get(item.topic)?.leaders[item.partition]
      if (!leader) return undefined
      led.push({ ...item, leader })
    }
    return led
  }

  async #absentEverywhere({ topic, partition }: TopicPartition): Promise<boolean> {
    const views = await this.#cluster.survey([topic])
    return views.every(
      ({ topics, refusals }) => !refusals.has(topic) && partition >= (topics.get(topic)?.leaders.length ?? 0),
    )
  }
}
