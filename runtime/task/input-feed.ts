import { messageOf, StopError } from '../../core/errors.ts'
import type { Input } from '../plan.ts'
import { BATCH, BatchReader, endOffset, type RawRecord, readInt64 } from '../record-batch.ts'
import type { Feed, Fetched, Transport } from '../transport.ts'
import { nameOf } from '../transport-errors.ts'
import type { FetchBudget } from './fetch-budget.ts'
import type { InputPosition } from './progress.ts'

const CLOSED = new Error('The task has been closed.')

export interface FeedHost {
  readonly transport: Transport
  readonly fetched: FetchBudget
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
  /** Offsets passed since then that held no record. */
  gaps = 0
  /** The highest end of the partition that Kafka has reported. */
  end = 0
  /** Why nothing follows the records that it holds. */
  error: Error | undefined
  /** All of its task's feeds. */
  siblings: readonly InputFeed[] = []
  readonly #host: FeedHost
  readonly #batches: Buffer[] = []
  /** Of the batches that wait. */
  #bytes = 0
  /** Of the batch being read. */
  #openBytes = 0
  /** The reader was last told that there is no room, and will not ask again until it is woken. */
  #declined = false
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
    host.fetched.count(1)
  }

  get buffered(): boolean {
    return this.#reader !== undefined || this.#batches.length > 0
  }

  /** Kafka holds records that have not been fetched, or has not yet said. */
  get behind(): boolean {
    return this.#fetchFrom < this.#stableOffset || this.error !== undefined
  }

  /** All that is left before the fetch position is control batches, aborted records and gaps. */
  get skippable(): boolean {
    return !this.buffered && this.offset < this.#fetchFrom && !this.error
  }

  /** Of the oldest record that waits, as near as is known without decompressing. */
  get waitingSince(): number | undefined {
    if (this.#head) return this.#head.timestamp
    if (this.#batches.length > 0) return readInt64(this.#batches[0], BATCH.firstTimestamp)
    return this.behind ? this.#lastTimestamp : undefined
  }

  wanted(): number | undefined {
    const { fetched } = this.#host
    // A task that waits for one input cannot free what it holds of the others.
    const awaited = fetched.spent && !this.buffered && this.siblings.some(({ buffered }) => buffered)
    const hasRoom = this.#bytes < fetched.feedBytes && (!fetched.spent || awaited)
    this.#declined = !hasRoom || this.error !== undefined
    return this.#declined ? undefined : this.#fetchFrom
  }

  deliver({ batches, nextOffset, stableOffset }: Fetched): void {
    if (this.error) return
    for (const batch of batches) {
      this.#batches.push(batch)
      this.#bytes += batch.length
      this.#host.fetched.add(batch.length)
    }
    this.#fetchFrom = nextOffset
    this.#stableOffset = stableOffset
    this.end = Math.max(this.end, stableOffset)
    if (this.siblings.length > 1 && this.#host.fetched.spent) this.#host.transport.reader.wake()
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

  /** The record has been processed. */
  pass({ offset }: RawRecord): void {
    if (offset > this.offset) this.gaps += offset - this.offset
    this.offset = offset + 1
    this.read++
  }

  /** Call it only when every record taken has been processed. Returns whether the offset moved. */
  skip(): boolean {
    if (this.peek() || !this.skippable) return false
    this.gaps += this.#fetchFrom - this.offset
    this.offset = this.#fetchFrom
    return true
  }

  /** Lets go of all that it holds, and takes no more. */
  shut(error: Error): void {
    this.error = error
    this.#host.fetched.add(-this.#bytes - this.#openBytes)
    this.#batches.length = this.#bytes = this.#openBytes = 0
    this.#reader = this.#head = undefined
  }

  close(): void {
    this.shut(CLOSED)
    this.#host.fetched.count(-1)
    this.#host.transport.reader.remove(this)
  }

  #openBatch(): boolean {
    const { transport, fetched } = this.#host
    const batch = this.#batches.shift()
    const plain = batch && this.#decompress(batch)
    if (batch && !plain) return false
    fetched.add((plain?.length ?? 0) - (batch?.length ?? 0) - this.#openBytes)
    this.#bytes -= batch?.length ?? 0
    this.#openBytes = plain?.length ?? 0
    this.#reader = plain && new BatchReader(plain)
    if (this.#declined && this.wanted() !== undefined) transport.reader.wake()
    return plain !== undefined
  }

  #decompress(batch: Buffer): Buffer | undefined {
    try {
      return this.#host.transport.decompress(batch)
    } catch (error) {
      const wayOut =
        `It is in ${nameOf(this)}. To go on without it, run ` +
        `"millrace skip --topic ${this.topic} --partition ${this.partition} --to ${endOffset(batch)}".`
      this.shut(new StopError('UNREADABLE_BATCH', `${messageOf(error)} ${wayOut}`))
      return undefined
    }
  }
}
