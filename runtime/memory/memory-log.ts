import { BATCH, BatchReader, endOffset, writeInt64 } from '../record-batch.ts'
import type { Fetched, TopicPartition } from '../transport.ts'

interface Entry {
  readonly batch: Buffer
  readonly start: number
  readonly end: number
  aborted: boolean
}

/** One partition's records. */
export class MemoryLog implements TopicPartition {
  readonly topic: string
  readonly partition: number
  readonly #entries: Entry[] = []
  /** What each open transaction has written, by transactional id, oldest transaction first. */
  readonly #open = new Map<string, Entry[]>()
  #start = 0
  #end = 0

  constructor(topic: string, partition: number) {
    this.topic = topic
    this.partition = partition
  }

  get start(): number {
    return this.#start
  }

  get end(): number {
    return this.#end
  }

  append(original: Buffer, transactionalId?: string): void {
    const batch = Buffer.from(original)
    writeInt64(batch, this.#end, BATCH.baseOffset)
    const entry = { batch, start: this.#end, end: endOffset(batch), aborted: false }
    this.#entries.push(entry)
    this.#end = entry.end
    if (transactionalId === undefined) return
    const written = this.#open.get(transactionalId)
    if (written) written.push(entry)
    else this.#open.set(transactionalId, [entry])
  }

  /** Writes the control record, which takes an offset. */
  endTransaction(transactionalId: string, committed: boolean): void {
    for (const entry of this.#open.get(transactionalId) ?? []) entry.aborted = !committed
    this.#open.delete(transactionalId)
    this.#end++
  }

  /** Stops at the first batch that would begin past `maxBytes`. */
  read(offset: number, maxBytes: number): Fetched {
    const stableOffset = Math.max(this.#start, this.#open.values().next().value?.[0].start ?? this.#end)
    const batches: Buffer[] = []
    let bytes = 0
    for (let index = this.#indexOf(offset); index < this.#entries.length; index++) {
      const { batch, start, aborted } = this.#entries[index]
      if (start >= stableOffset) break
      if (bytes >= maxBytes) return { batches, nextOffset: start, stableOffset }
      if (aborted) continue
      batches.push(batch)
      bytes += batch.length
    }
    return { batches, nextOffset: Math.max(offset, stableOffset), stableOffset }
  }

  offsetAt(time: number): number {
    for (const { batch } of this.#entries) {
      const reader = new BatchReader(batch)
      for (let record = reader.next(); record; record = reader.next()) {
        if (record.timestamp >= time && record.offset >= this.#start) return record.offset
      }
    }
    return this.#end
  }

  purge(offset: number): void {
    this.#start = Math.max(this.#start, Math.min(offset, this.#end))
    this.#entries.splice(0, this.#indexOf(this.#start))
  }

  /** The first entry that ends after `offset`. */
  #indexOf(offset: number): number {
    let low = 0
    let high = this.#entries.length
    while (low < high) {
      const middle = (low + high) >>> 1
      if (this.#entries[middle].end > offset) high = middle
      else low = middle + 1
    }
    return low
  }
}
