import { within } from '../../core/clock.ts'
import { UnavailableError } from '../../core/errors.ts'
import { STABLE_READ_MS } from '../kafka/timings.ts'
import type {
  GroupOffset,
  Member,
  MemberOptions,
  PartitionOffset,
  Reader,
  TopicInfo,
  TopicPartition,
  TransactionalPublisher,
  Transport,
} from '../transport.ts'
import { nameOf, offsetsUnstable } from '../transport-errors.ts'
import type { MemoryBroker } from './memory-broker.ts'
import { MemoryLink } from './memory-link.ts'
import { MemoryMember } from './memory-member.ts'
import { MemoryPublisher } from './memory-publisher.ts'
import { MemoryReader } from './memory-reader.ts'

/** One instance's connection to a `MemoryCluster`. */
export class MemoryTransport implements Transport {
  readonly reader: Reader
  readonly #broker: MemoryBroker
  readonly #link = new MemoryLink()

  constructor(broker: MemoryBroker) {
    this.#broker = broker
    this.reader = new MemoryReader(broker.topics, this.#link)
  }

  async describeTopics(names: readonly string[]): Promise<Map<string, TopicInfo>> {
    this.#link.checkOpen()
    const found = new Map<string, TopicInfo>()
    for (const name of names) {
      const info = this.#broker.topics.info(name)
      if (info) found.set(name, info)
    }
    return found
  }

  async createInternalTopic(
    name: string,
    { partitions, replicas, maxBatchBytes }: Pick<TopicInfo, 'partitions' | 'replicas' | 'maxBatchBytes'>,
  ): Promise<void> {
    this.#link.checkOpen()
    if (!this.#broker.topics.info(name)) this.#broker.topics.create(name, partitions, { replicas, maxBatchBytes })
  }

  async growTopic(name: string, partitions: number): Promise<void> {
    this.#link.checkOpen()
    this.#broker.topics.grow(name, partitions)
  }

  async listOffsets(partitions: readonly TopicPartition[], at: 'earliest' | 'latest' | number): Promise<number[]> {
    this.#link.checkOpen()
    const logs = partitions.map((partition) => this.#broker.topics.log(partition))
    return logs.map((log) => (at === 'earliest' ? log.start : at === 'latest' ? log.end : log.offsetAt(at)))
  }

  async groupOffsets(name: string, partitions: readonly TopicPartition[]): Promise<(GroupOffset | undefined)[]> {
    const { clock, topics, transactions } = this.#broker
    const group = this.#broker.group(name)
    const logs = partitions.map((partition) => topics.find(partition))
    const deadline = clock.now() + STABLE_READ_MS
    for (this.#link.checkOpen(); transactions.holdsOffsets(group, logs); this.#link.checkOpen()) {
      if (!(await this.#nextChange(deadline))) throw offsetsUnstable(name)
    }
    return this.peekGroupOffsets(name, partitions)
  }

  async peekGroupOffsets(name: string, partitions: readonly TopicPartition[]): Promise<(GroupOffset | undefined)[]> {
    this.#link.checkOpen()
    const { offsets } = this.#broker.group(name)
    return partitions.map((partition) => this.#broker.topics.find(partition)).map((log) => log && offsets.get(log))
  }

  async groupMembers(name: string): Promise<string[]> {
    this.#link.checkOpen()
    return this.#broker.group(name).members
  }

  async purge(offsets: readonly PartitionOffset[]): Promise<void> {
    this.#link.checkOpen()
    for (const target of offsets) {
      if (target.offset > this.#broker.topics.log(target).end) {
        throw new UnavailableError('KAFKA_UNAVAILABLE', `Kafka has no offset ${target.offset} in ${nameOf(target)}.`)
      }
      this.#broker.topics.purge(target, target.offset)
    }
  }

  async compress(batch: Buffer): Promise<Buffer> {
    return batch
  }

  decompress(batch: Buffer): Buffer {
    return batch
  }

  join(options: MemberOptions): Member {
    return new MemoryMember(this.#broker.clock, this.#broker.group(options.group), this.#link, options)
  }

  publisher(transactionalId: string): TransactionalPublisher {
    return new MemoryPublisher(this.#broker, this.#link, transactionalId)
  }

  /**
   * As in a crash or a freeze: members and feeds get no callbacks, and the group expels the members after their
   * session timeout. Calls still reach the cluster, as a zombie's would.
   */
  silence(): void {
    this.#link.become('silent')
  }

  resume(): void {
    this.#link.become('live')
  }

  async close(): Promise<void> {
    this.#link.become('closed')
  }

  /** Tells whether a transaction ended, or the link changed, before the deadline. */
  async #nextChange(deadline: number): Promise<boolean> {
    const { clock, transactions } = this.#broker
    const { promise, resolve } = Promise.withResolvers<void>()
    const sources = [transactions.onEnd, this.#link.onChange]
    for (const listeners of sources) listeners.add(resolve)
    const changed = await within(clock, deadline - clock.now(), promise)
    for (const listeners of sources) listeners.delete(resolve)
    return changed
  }
}
