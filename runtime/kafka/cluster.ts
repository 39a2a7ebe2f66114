import { metadataV12 } from '@platformatic/kafka'
import { type Address, formatAddress } from '../../core/address.ts'
import { ConfigError, messageOf, UnavailableError } from '../../core/errors.ts'
import { Channel } from './channel.ts'
import { type KafkaOptions, parseAddress } from './kafka-options.ts'
import { Lifetime } from './lifetime.ts'
import { KAFKA_TIMEOUT, refusalName, Setback } from './setback.ts'

export interface Leader {
  readonly address: Address
  readonly epoch: number
}

export interface TopicLayout {
  readonly id: string
  readonly replicas: number
  /** By partition. Undefined while a partition has no leader. */
  readonly leaders: readonly (Leader | undefined)[]
}

/** One broker's knowledge of some topics. Those that do not exist are in neither map. */
export interface ClusterView {
  readonly controller: Address
  readonly topics: ReadonlyMap<string, TopicLayout>
  readonly refusals: ReadonlyMap<string, string>
}

/** How long the broker that answered last has to itself before all others are asked too. */
const HEAD_START_MS = 500
const ABSENT = ['UNKNOWN_TOPIC_OR_PARTITION', 'INVALID_TOPIC_EXCEPTION']

function seedAddress(text: string): Address {
  const address = parseAddress(text)
  if (!address) throw new ConfigError('BAD_BROKER', 'Each Kafka broker must be host:port, such as "kafka-1:9092".')
  return address
}

/** Finds the brokers, and asks them what they know. */
export class Cluster {
  readonly lifetime = new Lifetime()
  /** For requests that a broker answers at once. */
  readonly lookups: Channel
  readonly #options: KafkaOptions
  readonly #seeds: readonly Address[]
  #live: readonly Address[] = []
  #preferred: Address

  constructor(options: KafkaOptions) {
    this.#options = options
    this.#seeds = options.brokers.map(seedAddress)
    this.#preferred = this.#seeds[0]
    this.lookups = this.newChannel()
  }

  newChannel(): Channel {
    return new Channel(this.#options, this.lifetime)
  }

  /** The first answer of any broker. If none answers, the error is final: it is not a `Setback`. */
  async anyBroker<T>(ask: (address: Address) => Promise<T>): Promise<T> {
    const attempt = async (address: Address): Promise<[Address, T]> => [address, await ask(address)]
    const preferred = this.#preferred
    const first = attempt(preferred)
    const { promise: doubt, resolve: raiseDoubt } = Promise.withResolvers<void>()
    const timer = setTimeout(raiseDoubt, HEAD_START_MS)
    first.catch(() => raiseDoubt())
    const others = new Map([...this.#live, ...this.#seeds].map((address) => [formatAddress(address), address]))
    others.delete(formatAddress(preferred))
    const later = [...others.values()].map((address) => doubt.then(() => attempt(address)))
    try {
      const [address, answer] = await Promise.any([first, ...later])
      this.#preferred = address
      return answer
    } catch (error) {
      this.lifetime.checkOpen()
      throw this.#unreachable((error as AggregateError).errors)
    } finally {
      clearTimeout(timer)
    }
  }

  view(topics: readonly string[]): Promise<ClusterView> {
    return this.anyBroker((address) => this.#viewFrom(address, topics))
  }

  /** The view of each live broker that answers. One alone may lag, so it cannot prove that a topic is gone. */
  async survey(topics: readonly string[]): Promise<ClusterView[]> {
    const first = await this.view(topics)
    if (this.#live.length === 1) return [first]
    const results = await Promise.allSettled(this.#live.map((address) => this.#viewFrom(address, topics)))
    this.lifetime.checkOpen()
    return [first, ...results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []))]
  }

  async #viewFrom(address: Address, names: readonly string[]): Promise<ClusterView> {
    const { body } = await this.lookups.ask(address, (to) => metadataV12.api.async(to, [...new Set(names)], false))
    const brokers = new Map(body.brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]))
    if (brokers.size === 0) throw new Setback('refused', `Kafka at ${formatAddress(address)} knows no live broker.`)
    this.#live = [...brokers.values()]

    const topics = new Map<string, TopicLayout>()
    const refusals = new Map<string, string>()
    for (const { name, topicId, errorCode, partitions } of body.topics) {
      if (!name || ABSENT.includes(refusalName(errorCode))) continue
      if (errorCode !== 0) {
        refusals.set(name, refusalName(errorCode))
        continue
      }
      const leaders = new Array<Leader | undefined>(partitions.length)
      for (const { partitionIndex, leaderId, leaderEpoch } of partitions) {
        const leader = brokers.get(leaderId)
        leaders[partitionIndex] = leader && { address: leader, epoch: leaderEpoch }
      }
      // A partition that is being moved lists its old and its new replicas.
      const replicas = partitions.reduce((least, { replicaNodes }) => Math.min(least, replicaNodes.length), Infinity)
      topics.set(name, { id: topicId, replicas, leaders })
    }
    return { controller: brokers.get(body.controllerId) ?? address, topics, refusals }
  }

  #unreachable(errors: readonly unknown[]): Error {
    const misconfigured = errors.find((error) => error instanceof ConfigError)
    if (misconfigured) return misconfigured
    const reasons = [...new Set(errors.map(messageOf))].join(' ')
    return new UnavailableError(
      errors.some((error) => Object(error).code === KAFKA_TIMEOUT) ? KAFKA_TIMEOUT : 'KAFKA_UNAVAILABLE',
      `Cannot reach Kafka at ${this.#options.brokers.join(', ')}. ${reasons} ` +
        'Check that the brokers are up, and that the addresses and the TLS and SASL settings match their listener.',
    )
  }
}
