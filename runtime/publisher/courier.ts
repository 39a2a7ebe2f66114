import { randomInt, randomUUID } from 'node:crypto'
import { partitionOf } from '../../core/partitioner.ts'
import type { Parcel } from '../../state/mysql/spool.ts'
import type { KafkaPublisher } from '../kafka/kafka-publisher.ts'
import type { KafkaTransport } from '../kafka/kafka-transport.ts'
import { BatchReader, type RawRecord, sizeAlone } from '../record-batch.ts'
import { findTopics } from '../setup/find-topics.ts'
import { Outputs } from '../task/outputs.ts'
import type { TopicInfo } from '../transport.ts'

/** How soon new partitions are used. */
const DESCRIBE_EVERY_MS = 10_000

/** Takes parcels to one topic, in one transaction at a time. */
export class Courier {
  /** As Kafka last described the topic. */
  info: TopicInfo | undefined
  readonly #transport: KafkaTransport
  readonly #name: string
  readonly #topic: string
  #publisher: KafkaPublisher | undefined
  #describedAt = Number.NEGATIVE_INFINITY

  constructor(transport: KafkaTransport, name: string, topic: string) {
    this.#transport = transport
    this.#name = name
    this.#topic = topic
  }

  /**
   * Writes the parcels in a transaction, and returns its receipt. If this rejects, nobody will ever read them. Nothing
   * else is sent until `commit` or `abandon`.
   */
  async prepare(parcels: readonly Parcel[]): Promise<string> {
    try {
      const batches = await this.#pack(parcels, await this.#describe())
      if (!this.#publisher) {
        const fresh = this.#transport.publisher(`${this.#name}.${randomUUID()}`)
        await fresh.init()
        this.#publisher = fresh
      }
      await this.#publisher.send(batches)
      return this.#publisher.receipt
    } catch (error) {
      this.#describedAt = Number.NEGATIVE_INFINITY
      // An open transaction holds up every reader. If this fails too, the transaction times out.
      void this.#publisher?.init().catch(() => {})
      this.abandon()
      throw error
    }
  }

  /** If this rejects, only `settle` can tell whether the transaction committed. */
  async commit(): Promise<void> {
    await this.#publisher?.commit().catch((error) => {
      this.abandon()
      throw error
    })
  }

  /** Makes the last receipt void, so that whoever still holds it cannot commit half of the next transaction. */
  async renew(): Promise<void> {
    await this.#publisher?.init().catch(() => this.abandon())
  }

  /** Leaves the transactional id as it is for good, so that its receipt stays true. */
  abandon(): void {
    this.#publisher = undefined
  }

  async #describe(): Promise<TopicInfo> {
    if (!this.info || performance.now() - this.#describedAt > DESCRIBE_EVERY_MS) {
      this.info = (await findTopics(this.#transport, [this.#topic])).get(this.#topic)?.info
      this.#describedAt = performance.now()
    }
    return this.info as TopicInfo
  }

  #pack(parcels: readonly Parcel[], info: TopicInfo): ReturnType<Outputs['toOutbox']> {
    const outputs = new Outputs(undefined)
    const { partitions } = info
    const anywhere = randomInt(partitions)
    const destination = { topic: { name: this.#topic, info }, compression: parcels[0].compression }
    for (const { partitioner, placeBy, record } of parcels) {
      const { key, value, timestamp, headers } = new BatchReader(record).next() as RawRecord
      const partition = placeBy === null ? anywhere : partitionOf(partitioner, placeBy, partitions)
      const size = sizeAlone({ key, value, timestamp, headers })
      outputs.add({ destination, partition, key, value, timestamp, headers, size })
    }
    return outputs.toOutbox(this.#transport)
  }
}
