import type { Clock } from '../../core/clock.ts'
import type { Fetched, TopicInfo } from '../transport.ts'
import { MemoryBroker } from './memory-broker.ts'
import { MemoryTransport } from './memory-transport.ts'

/** Kafka in memory, with its groups and transactions. It waits only on promises and the given clock. */
export class MemoryCluster {
  readonly #broker: MemoryBroker

  constructor(clock: Clock) {
    this.#broker = new MemoryBroker(clock)
  }

  connect(): MemoryTransport {
    return new MemoryTransport(this.#broker)
  }

  createTopic(name: string, partitions: number, info: Partial<TopicInfo> = {}): void {
    this.#broker.topics.create(name, partitions, info)
  }

  /** Every group's offsets for the topic go with it. */
  deleteTopic(name: string): void {
    this.#broker.topics.delete(name)
  }

  addPartitions(name: string, total: number): void {
    this.#broker.topics.grow(name, total)
  }

  /** Writes a copy of a batch from `BatchWriter`, outside any transaction and whatever its size. */
  append(topic: string, partition: number, batch: Buffer): void {
    const log = this.#broker.topics.log({ topic, partition })
    log.append(batch)
    this.#broker.topics.announce(log)
  }

  /** All that a `read_committed` reader can see from `offset` on, less what has been purged. */
  read(topic: string, partition: number, offset: number): Fetched {
    return this.#broker.topics.log({ topic, partition }).read(offset, Number.POSITIVE_INFINITY)
  }

  /** Calls back, synchronously, when a partition may have more to read. */
  onCommitted(listener: (topic: string, partition: number) => void): void {
    this.#broker.topics.onCommitted.add(listener)
  }

  purge(topic: string, partition: number, offset: number): void {
    this.#broker.topics.purge({ topic, partition }, offset)
  }

  deleteGroupOffsets(group: string): void {
    this.#broker.group(group).offsets.clear()
  }
}
