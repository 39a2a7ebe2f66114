import { StopError } from '../../core/errors.ts'
import type { Packed } from './value-codec.ts'

/** What an entry does. It may do several. */
export const INDEXED = 1
export const JOINS_PENDING = 2
export const LEAVES_PENDING = 4
/** The first entry of a compacted pending log. What the log held before it no longer counts. */
export const RESTARTS_PENDING = 8
export const IN_PENDING_LOG = JOINS_PENDING | LEAVES_PENDING

/** Where each field of an entry starts. The id is UTF-8, the packed value follows it, and numbers are little-endian. */
const FIELD = { flags: 0, length: 1, idLength: 5, size: 9, version: 13, id: 21 } as const

/** Up to this, a loop is faster than a call to copy. */
const SHORT_VALUE_BYTES = 160

/** The most bytes that `writeEntry` takes. */
export function roomFor(id: string, { start, end }: Packed): number {
  return FIELD.id + 3 * id.length + end - start
}

/** Returns where the entry ends. */
export function writeEntry(to: Buffer, at: number, flags: number, id: string, version: number, value: Packed): number {
  const idLength = to.write(id, at + FIELD.id)
  const { bytes, start, end } = value
  const length = FIELD.id + idLength + end - start
  let next = at + FIELD.id + idLength
  if (end - start > SHORT_VALUE_BYTES) bytes.copy(to, next, start, end)
  else for (let from = start; from < end; from++) to[next++] = bytes[from]
  to[at + FIELD.flags] = flags
  to.writeInt32LE(length, at + FIELD.length)
  to.writeInt32LE(idLength, at + FIELD.idLength)
  to.writeInt32LE(value.size, at + FIELD.size)
  to.writeDoubleLE(version, at + FIELD.version)
  return at + length
}

export function entryEnd(bytes: Buffer, at: number): number {
  const end = at + FIELD.id <= bytes.length ? at + bytes.readInt32LE(at + FIELD.length) : at
  if (end >= at + FIELD.id && end <= bytes.length) return end
  throw new StopError('STATE_DAMAGED', 'A block of a ledger holds a broken entry. Restore MySQL from a backup.')
}

/** A view of one entry. Entries are kept as bytes, which the garbage collector never walks, and viewed only briefly. */
export class Entry implements Packed {
  readonly flags: number
  readonly id: string
  readonly bytes: Buffer
  readonly start: number
  readonly end: number
  readonly #at: number

  constructor(bytes: Buffer, at: number) {
    this.bytes = bytes
    this.#at = at
    this.flags = bytes[at + FIELD.flags]
    this.start = at + FIELD.id + bytes.readInt32LE(at + FIELD.idLength)
    this.end = entryEnd(bytes, at)
    this.id = bytes.toString('utf8', at + FIELD.id, this.start)
  }

  /** NaN for none. */
  get version(): number {
    return this.bytes.readDoubleLE(this.#at + FIELD.version)
  }

  get size(): number {
    return this.bytes.readInt32LE(this.#at + FIELD.size)
  }

  /** A copy that does not hold on to the bytes around it. */
  detach(): Entry {
    return new Entry(Buffer.from(this.bytes.subarray(this.#at, this.end)), 0)
  }
}

/** Those of a row of entries that have one of these flags. */
export function entriesIn(bytes: Buffer, anyOf: number): Entry[] {
  const entries: Entry[] = []
  for (let at = 0; at < bytes.length; at = entryEnd(bytes, at)) {
    if (bytes[at + FIELD.flags] & anyOf) entries.push(new Entry(bytes, at))
  }
  return entries
}
