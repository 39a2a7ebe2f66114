import type { Block } from '../backend.ts'
import { type Directory, writeBlock } from './block.ts'
import { Entry, entryEnd, IN_PENDING_LOG, INDEXED, roomFor, writeEntry } from './entry.ts'
import type { Packed } from './value-codec.ts'

const BLOCK_BYTES = 48 * 1024
const FIRST_BYTES = 1024
const KEY_BYTES = 100
/** Before each entry lie its position in the tail, and the start of its key's previous entry. */
const [POSITION, PREVIOUS, PREFIX_BYTES] = [-8, -4, 8]
/** The flags of a mark, which says that the key's entries before it belong to a list that has settled. */
const SETTLES = 0
const NO_VALUE: Packed = { bytes: Buffer.alloc(0), start: 0, end: 0, size: 0 }

/** Is told where the entries go as they are cut. */
export interface BlockSink {
  nextId(): number
  indexed(position: number, block: number): void
  /** `log` holds the key's pending entries in this block, a character to a byte. It may hold others too. */
  pending(key: string, block: number, log: string): void
}

/** The entries that no block holds yet, in one buffer. An entry's first byte is its flags. */
export class FreshEntries {
  #bytes = NO_VALUE.bytes
  #end = 0
  /** The start of each key's newest entry, or 0. */
  readonly #newest = new Map<string, number>()

  get bytes(): number {
    return this.#bytes.length + this.#newest.size * KEY_BYTES
  }

  get dirtyBytes(): number {
    return this.#end + this.#newest.size * KEY_BYTES
  }

  /** Where the next entry will start. It is never 0. */
  get next(): number {
    return this.#end + PREFIX_BYTES
  }

  add(key: string, flags: number, id: string, version = Number.NaN, value = NO_VALUE, position = 0): void {
    const start = this.next
    this.#reserve(start + roomFor(id, value))
    this.#bytes.writeInt32LE(position, start + POSITION)
    this.#bytes.writeInt32LE(this.#newest.get(key) ?? 0, start + PREVIOUS)
    this.#end = writeEntry(this.#bytes, start, flags, id, version, value)
    this.#newest.set(key, start)
  }

  /** Keeps the key's entries so far out of its next pending list. */
  settle(key: string): void {
    this.add(key, SETTLES, '')
  }

  /** Undoes the last `add` or `settle`. */
  removeNewest(key: string): void {
    const start = this.#newest.get(key) as number
    this.#newest.set(key, this.#previous(start))
    this.#end = start - PREFIX_BYTES
  }

  /** A copy. */
  at(start: number): Entry {
    return new Entry(this.#bytes, start).detach()
  }

  /** A copy of the key's joins and leaves since it settled. */
  pendingLog(key: string): Buffer {
    const starts: number[] = []
    for (let start = this.#newest.get(key); start && this.#bytes[start] !== SETTLES; start = this.#previous(start)) {
      if (this.#bytes[start] & IN_PENDING_LOG) starts.push(start)
    }
    const logStart = this.#end
    for (const start of starts.reverse()) this.#copyToEnd(start)
    const log = Buffer.from(this.#bytes.subarray(logStart, this.#end))
    this.#end = logStart
    return log
  }

  /** Gives the buffer up, if it holds nothing. */
  shrink(): void {
    if (this.#end === 0) this.#bytes = NO_VALUE.bytes
  }

  /** Empties itself into blocks, in order of key, so that a key's entries share few blocks. */
  cut(sink: BlockSink): Block[] {
    const blocks = this.#toBlocks(sink)
    const wasBusy = this.#end > this.#bytes.length / 8
    this.#end = 0
    this.#newest.clear()
    if (!wasBusy) this.shrink()
    return blocks
  }

  #toBlocks(sink: BlockSink): Block[] {
    const blockStart = this.#end
    const blocks: Block[] = []
    let directory: Directory = []
    let id = 0
    const finish = (): void => {
      blocks.push({ id, bytes: writeBlock(directory, this.#bytes.subarray(blockStart, this.#end)) })
      directory = []
      this.#end = blockStart
    }
    for (const key of [...this.#newest.keys()].sort()) {
      for (const starts = this.#toStore(key); starts.length > 0; ) {
        if (directory.length === 0) id = sink.nextId()
        const sectionStart = this.#end
        let logStart = 0
        while (starts.length > 0 && this.#end - blockStart < BLOCK_BYTES) {
          const start = starts.pop() as number
          if (this.#bytes[start] & INDEXED) sink.indexed(this.#bytes.readInt32LE(start + POSITION), id)
          if (this.#bytes[start] & IN_PENDING_LOG) logStart ||= this.#end
          this.#copyToEnd(start)
        }
        directory.push([key, this.#end - sectionStart])
        if (logStart) sink.pending(key, id, this.#bytes.toString('latin1', logStart, this.#end))
        if (this.#end - blockStart >= BLOCK_BYTES) finish()
      }
    }
    if (directory.length > 0) finish()
    return blocks
  }

  /** Newest first. An entry whose list has settled loses its place in it, or it would turn up in the key's next. */
  #toStore(key: string): number[] {
    const starts: number[] = []
    let settled = false
    for (let start = this.#newest.get(key); start; start = this.#previous(start)) {
      settled ||= this.#bytes[start] === SETTLES
      if (settled) this.#bytes[start] &= INDEXED
      if (this.#bytes[start] !== 0) starts.push(start)
    }
    return starts
  }

  #previous(start: number): number {
    return this.#bytes.readInt32LE(start + PREVIOUS)
  }

  /** Copying within one buffer costs a fraction of copying between two. */
  #copyToEnd(start: number): void {
    const end = entryEnd(this.#bytes, start)
    this.#reserve(this.#end + end - start)
    this.#bytes.copyWithin(this.#end, start, end)
    this.#end += end - start
  }

  #reserve(length: number): void {
    if (length <= this.#bytes.length) return
    const larger = Buffer.allocUnsafe(Math.max(FIRST_BYTES, 2 * this.#bytes.length, length))
    this.#bytes.copy(larger, 0, 0, this.#end)
    this.#bytes = larger
  }
}
