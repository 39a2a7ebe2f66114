import { formatAddress } from '../../core/address.ts'
import { StopError } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import type { Feed, Reader } from '../transport.ts'
import { nameOf, offsetOutOfRange, topicRecreated } from '../transport-errors.ts'
import { BrokerFetcher, type FetcherOwner, type Subscription } from './broker-fetcher.ts'
import type { Cluster, Leader } from './cluster.ts'
import type { Offsets } from './offsets.ts'
import { refusalError, Setback } from './setback.ts'
import { TroubleLog } from './trouble-log.ts'

/** A leader that is cut off from its cluster goes on answering, with no records and no error. */
const REVIEW_MS = 30_000
const NOT_AUTHORIZED = 'TOPIC_AUTHORIZATION_FAILED'

function notAuthorized(feed: Feed): StopError {
  return new StopError('NOT_AUTHORIZED', `Cannot read ${nameOf(feed)}: grant this user the right to read the topic.`)
}

/** Keeps each feed with the fetcher of its leader. */
export class KafkaReader implements Reader {
  readonly #cluster: Cluster
  readonly #offsets: Offsets
  readonly #trouble: TroubleLog
  readonly #subscriptions = new Map<Feed, Subscription>()
  readonly #fetchers = new Map<string, BrokerFetcher>()
  /** Those whose leader is to be looked up. */
  readonly #unrouted = new Set<Subscription>()
  readonly #owner: FetcherOwner = {
    fetched: () => this.#noteHealth(),
    refused: (subscription, refusal, offset) => void this.#onRefusal(subscription, refusal, offset),
    failed: (subscriptions, error) => void this.#routeLater(subscriptions, error),
  }
  #routing = false
  #review: NodeJS.Timeout | undefined

  constructor(cluster: Cluster, offsets: Offsets, logger: Logger) {
    this.#cluster = cluster
    this.#offsets = offsets
    this.#trouble = new TroubleLog(logger, 'read from Kafka')
    cluster.lifetime.signal.addEventListener('abort', () => {
      clearInterval(this.#review)
      for (const feed of this.#subscriptions.keys()) this.remove(feed)
    })
  }

  add(feed: Feed): void {
    if (this.#cluster.lifetime.ended) return
    this.remove(feed)
    const subscription: Subscription = { feed, leaderEpoch: -1 }
    this.#subscriptions.set(feed, subscription)
    this.#review ??= setInterval(() => this.#route(this.#subscriptions.values()), REVIEW_MS).unref()
    this.#route([subscription])
  }

  remove(feed: Feed): void {
    const subscription = this.#subscriptions.get(feed)
    subscription?.fetcher?.drop(subscription)
    this.#subscriptions.delete(feed)
  }

  wake(): void {
    for (const fetcher of this.#fetchers.values()) fetcher.wake()
  }

  #isCurrent(subscription: Subscription): boolean {
    return this.#subscriptions.get(subscription.feed) === subscription
  }

  #route(subscriptions: Iterable<Subscription>): void {
    for (const subscription of subscriptions) if (this.#isCurrent(subscription)) this.#unrouted.add(subscription)
    if (this.#routing) return
    this.#routing = true
    queueMicrotask(() => void this.#drainUnrouted())
  }

  async #routeLater(subscriptions: readonly Subscription[], error: unknown): Promise<void> {
    if (!subscriptions.some((subscription) => this.#isCurrent(subscription))) return
    await this.#cluster.lifetime.pause(this.#trouble.failed(error))
    this.#route(subscriptions)
  }

  async #drainUnrouted(): Promise<void> {
    while (this.#unrouted.size > 0) {
      const subscriptions = [...this.#unrouted]
      this.#unrouted.clear()
      await this.#lookUp(subscriptions).catch((error: unknown) => void this.#routeLater(subscriptions, error))
    }
    this.#routing = false
  }

  async #lookUp(subscriptions: readonly Subscription[]): Promise<void> {
    const { topics, refusals } = await this.#cluster.view(subscriptions.map(({ feed }) => feed.topic))
    const suspects: Subscription[] = []
    const leaderless: Subscription[] = []
    for (const subscription of subscriptions) {
      const { topic, topicId, partition } = subscription.feed
      const layout = topics.get(topic)
      const leader = layout?.leaders[partition]
      if (refusals.get(topic) === NOT_AUTHORIZED) this.#fail(subscription, notAuthorized(subscription.feed))
      else if (layout?.id !== topicId && !refusals.has(topic)) suspects.push(subscription)
      else if (leader) this.#assign(subscription, leader)
      else leaderless.push(subscription)
    }
    this.#awaitLeaders(leaderless)
    if (suspects.length > 0) this.#failIfGone(suspects).catch((error: unknown) => this.#routeLater(suspects, error))
  }

  #awaitLeaders(subscriptions: readonly Subscription[]): void {
    if (subscriptions.length === 0) return
    void this.#routeLater(subscriptions, new Setback('refused', `No broker leads ${nameOf(subscriptions[0].feed)}.`))
  }

  async #failIfGone(suspects: readonly Subscription[]): Promise<void> {
    const views = await this.#cluster.survey(suspects.map(({ feed }) => feed.topic))
    for (const subscription of suspects) {
      const { feed } = subscription
      const exists = views.some(
        (view) => view.topics.get(feed.topic)?.id === feed.topicId || view.refusals.has(feed.topic),
      )
      if (!exists) this.#fail(subscription, topicRecreated(feed))
    }
    this.#awaitLeaders(suspects.filter((subscription) => this.#isCurrent(subscription)))
  }

  #assign(subscription: Subscription, { address, epoch }: Leader): void {
    // An older epoch for a feed that is being read comes from a broker that lags.
    if (!this.#isCurrent(subscription) || (subscription.fetcher && epoch <= subscription.leaderEpoch)) return
    const broker = formatAddress(address)
    const fetcher = this.#fetchers.get(broker) ?? new BrokerFetcher(address, this.#cluster.newChannel(), this.#owner)
    this.#fetchers.set(broker, fetcher)
    subscription.leaderEpoch = epoch
    if (subscription.fetcher === fetcher) return
    subscription.fetcher?.drop(subscription)
    fetcher.add(subscription)
  }

  async #onRefusal(subscription: Subscription, refusal: string, offset: number): Promise<void> {
    const { feed } = subscription
    try {
      if (refusal === NOT_AUTHORIZED) this.#fail(subscription, notAuthorized(feed))
      else if (refusal === 'OFFSET_OUT_OF_RANGE') await this.#failIfOutOfRange(subscription, offset)
      await this.#routeLater([subscription], refusalError(refusal, `serve ${nameOf(feed)}`))
    } catch (error) {
      await this.#routeLater([subscription], error)
    }
  }

  /** The refusal does not say where the log lies, and around an election it may be wrong. */
  async #failIfOutOfRange(subscription: Subscription, offset: number): Promise<void> {
    const { feed } = subscription
    const [start] = await this.#offsets.list([feed], 'earliest')
    const [end] = await this.#offsets.list([feed], 'latest')
    if (offset < start || offset > end) this.#fail(subscription, offsetOutOfRange(feed, offset, start, end))
  }

  #fail(subscription: Subscription, error: Error): void {
    if (!this.#isCurrent(subscription)) return
    this.remove(subscription.feed)
    subscription.feed.fail(error)
  }

  #noteHealth(): void {
    if (this.#subscriptions.values().every(({ fetcher }) => fetcher)) this.#trouble.succeeded()
  }
}
