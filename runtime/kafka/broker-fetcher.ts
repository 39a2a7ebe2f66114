import type { Address } from '../../core/address.ts'
import type { Feed } from '../transport.ts'
import { partitionKey } from './by-topic.ts'
import type { Channel } from './channel.ts'
import { committedBatches } from './committed-batches.ts'
import { type FetchBody, type FetchedPartition, type FetchTarget, fetchRequest } from './fetch-request.ts'
import { refusalError, refusalName } from './setback.ts'
import { SLOW_REQUEST_TIMEOUT_MS } from './timings.ts'

/** A feed from one `add` to its `remove`. */
export interface Subscription {
  readonly feed: Feed
  fetcher?: BrokerFetcher
  leaderEpoch: number
  /** As the feed was last told. */
  stableOffset?: number
  /** When the feed was first found full, if it was at the last fetch. */
  fullSince?: number
}

/** Each subscription that is passed here has been dropped by the fetcher. */
export interface FetcherOwner {
  fetched(): void
  refused(subscription: Subscription, refusal: string, offset: number): void
  failed(subscriptions: readonly Subscription[], error: unknown): void
}

interface Target extends FetchTarget {
  readonly subscription: Subscription
}

const SHORT_WAIT_MS = 20
const LONG_WAIT_MS = 1000
/** A feed that stays full this long is paused, not busy, and is not worth fifty polls a second. */
const PAUSED_AFTER_MS = 3000

/** Fetches the feeds that one broker leads, one request at a time. */
export class BrokerFetcher {
  readonly #address: Address
  readonly #channel: Channel
  readonly #owner: FetcherOwner
  /** Whoever got data goes last, so that each gets its turn at the front of a fetch that cannot hold them all. */
  readonly #subscriptions = new Set<Subscription>()
  #running = false
  #waking = false
  #longPoll: 'none' | 'waiting' | 'withdrawn' = 'none'

  constructor(address: Address, channel: Channel, owner: FetcherOwner) {
    this.#address = address
    this.#channel = channel
    this.#owner = owner
  }

  add(subscription: Subscription): void {
    subscription.fetcher = this
    this.#subscriptions.add(subscription)
    this.#withdrawLongPoll()
    this.wake()
  }

  drop(subscription: Subscription): void {
    subscription.fetcher = undefined
    this.#subscriptions.delete(subscription)
  }

  wake(): void {
    if (this.#waking) return
    this.#waking = true
    queueMicrotask(() => {
      this.#waking = false
      if (!this.#running) void this.#run()
      else if (this.#longPoll === 'waiting' && this.#anyResumed()) this.#withdrawLongPoll()
    })
  }

  #anyResumed(): boolean {
    return this.#subscriptions
      .values()
      .some(({ feed, fullSince }) => fullSince !== undefined && feed.wanted() !== undefined)
  }

  #withdrawLongPoll(): void {
    if (this.#longPoll !== 'waiting') return
    this.#longPoll = 'withdrawn'
    this.#channel.hangUp()
  }

  async #run(): Promise<void> {
    this.#running = true
    try {
      for (let targets = this.#targets(); targets.length > 0; targets = this.#targets()) {
        const body = await this.#fetch(targets)
        if (body) this.#distribute(targets, body)
      }
    } catch (error) {
      const subscriptions = [...this.#subscriptions]
      for (const subscription of subscriptions) this.drop(subscription)
      this.#owner.failed(subscriptions, error)
    } finally {
      this.#running = false
    }
  }

  #targets(): Target[] {
    const targets: Target[] = []
    for (const subscription of this.#subscriptions) {
      const { feed, leaderEpoch } = subscription
      const offset = feed.wanted()
      subscription.fullSince = offset === undefined ? (subscription.fullSince ?? performance.now()) : undefined
      if (offset === undefined) continue
      targets.push({ subscription, topicId: feed.topicId, partition: feed.partition, leaderEpoch, offset })
    }
    return targets
  }

  #waitMs(targets: readonly Target[]): number {
    if (targets.some(({ subscription }) => subscription.stableOffset === undefined)) return 0
    const behind = targets.some(({ subscription, offset }) => offset < (subscription.stableOffset ?? 0))
    const lately = performance.now() - PAUSED_AFTER_MS
    const busy = this.#subscriptions.values().some(({ fullSince }) => fullSince !== undefined && fullSince > lately)
    return behind || busy ? SHORT_WAIT_MS : LONG_WAIT_MS
  }

  /** Undefined if the request was withdrawn. */
  async #fetch(targets: readonly Target[]): Promise<FetchBody | undefined> {
    const waitMs = this.#waitMs(targets)
    this.#longPoll = waitMs === LONG_WAIT_MS ? 'waiting' : 'none'
    try {
      const { body } = await this.#channel.ask(this.#address, fetchRequest(targets, waitMs), SLOW_REQUEST_TIMEOUT_MS)
      if (body.errorCode !== 0) throw refusalError(refusalName(body.errorCode), 'fetch records')
      return body
    } catch (error) {
      if (this.#withdrawn) return undefined
      throw error
    } finally {
      this.#longPoll = 'none'
    }
  }

  get #withdrawn(): boolean {
    return this.#longPoll === 'withdrawn'
  }

  #distribute(targets: readonly Target[], { partitions }: FetchBody): void {
    for (const { subscription, topicId, partition, offset } of targets) {
      const fetched = partitions.get(partitionKey(topicId, partition))
      if (!fetched || subscription.fetcher !== this) continue
      if (fetched.errorCode === 0) {
        this.#deliver(subscription, offset, fetched)
      } else {
        this.drop(subscription)
        this.#owner.refused(subscription, refusalName(fetched.errorCode), offset)
      }
    }
    this.#owner.fetched()
  }

  #deliver(subscription: Subscription, offset: number, fetched: FetchedPartition): void {
    const { batches, nextOffset } = committedBatches(fetched.records, fetched.aborted, offset)
    // A new leader may at first report less than the old one did.
    const stableOffset = Math.max(fetched.stableOffset, subscription.stableOffset ?? 0)
    if (nextOffset === offset && stableOffset === subscription.stableOffset) return
    subscription.stableOffset = stableOffset
    if (nextOffset > offset) {
      this.#subscriptions.delete(subscription)
      this.#subscriptions.add(subscription)
    }
    subscription.feed.deliver({ batches, nextOffset, stableOffset })
  }
}
