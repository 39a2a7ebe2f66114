import { type Bytes, byteLength } from '../core/bytes.ts'
import { type Header, type Headers, NO_HEADERS } from '../core/headers.ts'

/** Where each field of Kafka's record batch (magic 2) starts. */
export const BATCH = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  firstSequence: 53,
  count: 57,
  records: 61,
} as const

const LOG_APPEND_TIME = 0x08
const WORD = 2 ** 32
/** The most that a record's length, attributes, deltas and counts can take. */
const RECORD_OVERHEAD = 36
const HEADER_OVERHEAD = 10

export interface OutgoingRecord {
  readonly key: Bytes | null
  readonly value: Bytes | null
  readonly timestamp: number
  readonly headers: Headers
}

/** `key` and `value` are views of the batch: copy what must outlive it. */
export interface RawRecord extends OutgoingRecord {
  readonly offset: number
  readonly key: Buffer | null
  readonly value: Buffer | null
}

export function readInt64(buffer: Buffer, at: number): number {
  return buffer.readInt32BE(at) * WORD + buffer.readUInt32BE(at + 4)
}

export function writeInt64(buffer: Buffer, value: number, at: number): void {
  const high = Math.floor(value / WORD)
  buffer.writeInt32BE(high, at)
  buffer.writeUInt32BE(value - high * WORD, at + 4)
}

/** The offset after a batch. Compaction may have removed its last records, so they cannot tell. */
export function endOffset(batch: Buffer): number {
  return readInt64(batch, BATCH.baseOffset) + batch.readInt32BE(BATCH.lastOffsetDelta) + 1
}

/** Of a record's key, value and headers. */
export function contentBytes({ key, value, headers }: OutgoingRecord): number {
  let size = byteLength(key) + byteLength(value)
  for (let at = 0; at < headers.length; at++)
    size += HEADER_OVERHEAD + byteLength(headers[at][0]) + byteLength(headers[at][1])
  return size
}

/** The most bytes that a batch of this record alone can take. */
export function sizeAlone(record: OutgoingRecord): number {
  return BATCH.records + RECORD_OVERHEAD + contentBytes(record)
}

/** Reads the records of one uncompressed batch, in order. */
export class BatchReader {
  readonly #batch: Buffer
  readonly #baseOffset: number
  readonly #firstTimestamp: number
  readonly #appendTime: number | undefined
  #left: number
  #at: number = BATCH.records

  constructor(batch: Buffer) {
    this.#batch = batch
    this.#baseOffset = readInt64(batch, BATCH.baseOffset)
    this.#firstTimestamp = readInt64(batch, BATCH.firstTimestamp)
    const stamped = batch.readInt16BE(BATCH.attributes) & LOG_APPEND_TIME
    this.#appendTime = stamped ? readInt64(batch, BATCH.maxTimestamp) : undefined
    this.#left = batch.readInt32BE(BATCH.count)
  }

  next(): RawRecord | undefined {
    if (this.#left-- <= 0) return undefined
    this.#varint()
    this.#at++
    const createTime = this.#firstTimestamp + this.#varint()
    const offset = this.#baseOffset + this.#varint()
    const key = this.#bytes()
    const value = this.#bytes()
    return { offset, timestamp: this.#appendTime ?? createTime, key, value, headers: this.#headers() }
  }

  #headers(): Headers {
    const count = this.#varint()
    if (count === 0) return NO_HEADERS
    const headers: Header[] = []
    while (headers.length < count) headers.push([this.#bytes()?.toString() ?? '', this.#bytes()])
    return headers
  }

  #bytes(): Buffer | null {
    const length = this.#varint()
    if (length < 0) return null
    this.#at += length
    return this.#batch.subarray(this.#at - length, this.#at)
  }

  /** Zigzag, with the sign taken off first so that all 53 bits stay exact. */
  #varint(): number {
    let byte = this.#batch[this.#at++]
    const negative = byte & 1
    let magnitude = (byte & 0x7f) >> 1
    for (let scale = 64; byte & 0x80; scale *= 128) {
      byte = this.#batch[this.#at++]
      magnitude += (byte & 0x7f) * scale
    }
    return negative ? -magnitude - 1 : magnitude
  }
}

function varintSize(value: number): number {
  let size = 1
  for (let limit = 64; value >= limit || value < -limit; limit *= 128) size++
  return size
}

function fieldSize(length: number): number {
  return varintSize(length) + length
}

/** Builds one uncompressed batch. Its offset, producer fields and CRC are left for the transport. */
export class BatchWriter {
  #buffer: Buffer
  #at: number = BATCH.records
  #count = 0
  #firstTimestamp = 0
  #maxTimestamp = 0

  /** It grows as needed, but a good guess saves copying. */
  constructor(expectedBytes = 512) {
    this.#buffer = Buffer.allocUnsafe(Math.max(expectedBytes, BATCH.records))
  }

  get size(): number {
    return this.#at
  }

  append({ key, value, timestamp, headers }: OutgoingRecord): void {
    if (this.#count === 0) this.#firstTimestamp = this.#maxTimestamp = timestamp
    else if (timestamp > this.#maxTimestamp) this.#maxTimestamp = timestamp
    const delta = timestamp - this.#firstTimestamp
    const keyLength = byteLength(key)
    const valueLength = byteLength(value)
    let length = 1 + varintSize(delta) + varintSize(this.#count) + varintSize(headers.length)
    length += fieldSize(keyLength) + fieldSize(valueLength)
    for (const [name, content] of headers) length += fieldSize(byteLength(name)) + fieldSize(byteLength(content))

    this.#reserve(fieldSize(length))
    this.#varint(length)
    this.#buffer[this.#at++] = 0
    this.#varint(delta)
    this.#varint(this.#count++)
    this.#bytes(key, keyLength)
    this.#bytes(value, valueLength)
    this.#varint(headers.length)
    for (const [name, content] of headers) {
      this.#bytes(name, byteLength(name))
      this.#bytes(content, byteLength(content))
    }
  }

  finish(): Buffer {
    const batch = this.#buffer.subarray(0, this.#at).fill(0, 0, BATCH.records)
    batch.writeInt32BE(batch.length - BATCH.leaderEpoch, BATCH.length)
    batch[BATCH.magic] = 2
    batch.writeInt32BE(this.#count - 1, BATCH.lastOffsetDelta)
    writeInt64(batch, this.#firstTimestamp, BATCH.firstTimestamp)
    writeInt64(batch, this.#maxTimestamp, BATCH.maxTimestamp)
    batch.writeInt32BE(this.#count, BATCH.count)
    return batch
  }

  #reserve(bytes: number): void {
    if (this.#at + bytes <= this.#buffer.length) return
    const larger = Buffer.allocUnsafe(Math.max(this.#buffer.length * 2, this.#at + bytes))
    this.#buffer.copy(larger, 0, 0, this.#at)
    this.#buffer = larger
  }

  #bytes(bytes: Bytes | null, length: number): void {
    this.#varint(bytes === null ? -1 : length)
    if (typeof bytes === 'string') this.#buffer.write(bytes, this.#at)
    else if (bytes) this.#buffer.set(bytes, this.#at)
    this.#at += length
  }

  #varint(value: number): void {
    const magnitude = value < 0 ? -value - 1 : value
    let byte = ((magnitude & 63) << 1) | (value < 0 ? 1 : 0)
    for (let rest = Math.floor(magnitude / 64); rest > 0; rest = Math.floor(rest / 128)) {
      this.#buffer[this.#at++] = byte | 0x80
      byte = rest & 0x7f
    }
    this.#buffer[this.#at++] = byte
  }
}
