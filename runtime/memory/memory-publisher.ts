import { BatchReader } from '../record-batch.ts'
import type { GroupOffset, Membership, PartitionBatch, TopicInfo, TransactionalPublisher } from '../transport.ts'
import { batchTooLarge, membershipLost, outputMissing, publisherNotReady, unpublishable } from '../transport-errors.ts'
import type { MemoryBroker } from './memory-broker.ts'
import type { MemoryLink } from './memory-link.ts'

/** Reads the records only for a topic that has rules about them. */
function checkAccepted(output: PartitionBatch, info: TopicInfo, now: number): void {
  if (output.batch.length > info.maxBatchBytes) throw batchTooLarge(output, output.batch.length)
  if (!info.compacted && Math.min(info.maxFutureMs, info.maxPastMs) === Number.POSITIVE_INFINITY) return
  const reader = new BatchReader(output.batch)
  for (let record = reader.next(); record; record = reader.next()) {
    if (info.compacted && record.key === null) throw unpublishable(output, 'a compacted topic refuses null keys')
    if (record.timestamp - now > info.maxFutureMs || now - record.timestamp > info.maxPastMs) {
      throw unpublishable(output, "a record's timestamp is outside the range that the topic accepts")
    }
  }
}

export class MemoryPublisher implements TransactionalPublisher {
  readonly #broker: MemoryBroker
  readonly #link: MemoryLink
  readonly #id: string
  #epoch: number | undefined

  constructor(broker: MemoryBroker, link: MemoryLink, transactionalId: string) {
    this.#broker = broker
    this.#link = link
    this.#id = transactionalId
  }

  async init(): Promise<void> {
    this.#link.checkOpen()
    this.#epoch = this.#broker.transactions.fence(this.#id)
  }

  async send(batches: readonly PartitionBatch[]): Promise<void> {
    const { clock, topics, transactions } = this.#broker
    this.#inEpoch((epoch) => {
      for (const output of batches) {
        const { logs } = transactions.open(this.#id, epoch)
        const info = topics.info(output.topic)
        const log = topics.find(output)
        if (!info || !log) throw outputMissing(output)
        checkAccepted(output, info, clock.now())
        logs.add(log)
        log.append(output.batch, this.#id)
      }
    })
  }

  async sendOffsets(name: string, membership: Membership, offsets: readonly GroupOffset[]): Promise<void> {
    this.#inEpoch((epoch) => {
      const transaction = this.#broker.transactions.open(this.#id, epoch)
      const group = this.#broker.group(name)
      if (!group.accepts(membership)) throw membershipLost(name, membership)
      for (const offset of offsets) transaction.offsets.push({ group, log: this.#broker.topics.log(offset), offset })
    })
  }

  async commit(): Promise<void> {
    this.#inEpoch((epoch) => this.#broker.transactions.commit(this.#id, epoch))
  }

  /** A call that throws ends the epoch. */
  #inEpoch(call: (epoch: number) => void): void {
    this.#link.checkOpen()
    const epoch = this.#epoch
    if (epoch === undefined) throw publisherNotReady(this.#id)
    this.#epoch = undefined
    call(epoch)
    this.#epoch = epoch
  }
}
