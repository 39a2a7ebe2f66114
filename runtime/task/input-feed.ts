import type { Input } from '../plan.ts'
import { BATCH, BatchReader, type RawRecord, readInt64 } from '../record-batch.ts'
import type { Feed, Fetched, Transport } from '../transport.ts'
import type { InputPosition } from './progress.ts'

export interface FeedHost {
  readonly transport: Transport
  /** A feed stops fetching while it holds this much. */
  feedBytes(): number
  wake(): void
}

/** One partition's fetched records, which stay compressed until their turn. */
export class InputFeed implements Feed {
  readonly input: Input
  readonly topic: string
  readonly topicId: string
  readonly partition: number
  /** Of the first record not yet processed. */
  offset: number
  /** Records processed since the last checkpoint. */
  read = 0
  /** The highest end of the partition that Kafka has reported. */
  end = 0
  error: Error | undefined
  readonly #host: FeedHost
  readonly #batches: Buffer[] = []
  #bytes = 0
  #fetchFrom: number
  #stableOffset = Number.POSITIVE_INFINITY
  #reader: BatchReader | undefined
  #head: RawRecord | undefined
  #readFrom: number
  #lastTimestamp: number | undefined

  constructor(host: FeedHost, input: Input, partition: number, { topicId, offset }: InputPosition) {
    this.#host = host
    this.input = input
    this.topic = input.topic.name
    this.topicId = topicId
    this.partition = partition
    this.offset = this.#fetchFrom = this.#readFrom = offset
  }

  get buffered(): boolean {
    return this.#reader !== undefined || this.#batches.length > 0
  }

  /** Kafka holds records that have not been fetched, or has not yet said. */
  get behind(): boolean {
    return this.#fetchFrom < this.#stableOffset
  }

  /** All that is left before the fetch position is control batches, aborted records and gaps. */
  get skippable(): boolean {
    return !this.buffered && this.offset < this.#fetchFrom
  }

  /** Of the oldest record that waits, as near as is known without decompressing. */
  get waitingSince(): number | undefined {
    if (this.#head) return this.#head.timestamp
    if (this.#batches.length > 0) return readInt64(this.#batches[0], BATCH.firstTimestamp)
    return this.behind ? this.#lastTimestamp : undefined
  }

  wanted(): number | undefined {
    return this.#bytes < this.#host.feedBytes() ? this.#fetchFrom : undefined
  }

  deliver({ batches, nextOffset, stableOffset }: Fetched): void {
    for (const batch of batches) {
      this.#batches.push(batch)
      this.#bytes += batch.length
    }
    this.#fetchFrom = nextOffset
    this.#stableOffset = stableOffset
    this.end = Math.max(this.end, stableOffset)
    this.#host.wake()
  }

  fail(error: Error): void {
    this.error = error
    this.#host.wake()
  }

  peek(): RawRecord | undefined {
    while (!this.#head) {
      const record = this.#reader?.next()
      if (!record && !this.#openBatch()) return undefined
      if (record && record.offset >= this.#readFrom) this.#head = record
    }
    return this.#head
  }

  /** Moves past the record that `peek` returned. */
  take({ offset, timestamp }: RawRecord): void {
    this.#head = undefined
    this.#readFrom = offset + 1
    this.#lastTimestamp = timestamp
  }

  /** Call it only when every record taken has been processed. Returns whether the offset moved. */
  skip(): boolean {
    if (this.peek() || !this.skippable) return false
    this.offset = this.#fetchFrom
    return true
  }

  #openBatch(): boolean {
    const { transport } = this.#host
    const batch = this.#batches.shift()
    this.#reader = batch && new BatchReader(transport.decompress(batch))
    if (!batch) return false
    const wasFull = this.wanted() === undefined
    this.#bytes -= batch.length
    if (wasFull && this.wanted() !== undefined) transport.reader.wake()
    return true
  }
}
