import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { type Entry, entriesIn, IN_PENDING_LOG } from './entry.ts'

const LOG_BYTES = 300
const BLOCK_ID_BYTES = 48
const PACKED_BYTES = 200
/** Less is not worth compressing. */
const PACK_AT_BYTES = 1024

/** The part of one key's joins and leaves that checkpoints have put in blocks, since the key last settled. */
export class PendingLog {
  readonly blocks: number[]
  /** How many of the first blocks hold entries that are not in memory. */
  unread: number
  /** Compressed entries, which come before `#text`. */
  #packed: Buffer[] | undefined
  #packedBytes = 0
  /** A character to a byte: a string costs the heap far less than a buffer of its own would. */
  #text = ''

  constructor(blocks: number[], unread = blocks.length) {
    this.blocks = blocks
    this.unread = unread
  }

  get bytes(): number {
    return this.rowBytes + this.#packedBytes + this.#text.length
  }

  get rowBytes(): number {
    return LOG_BYTES + this.blocks.length * BLOCK_ID_BYTES
  }

  add(block: number, text: string): void {
    this.blocks.push(block)
    this.#text += text
  }

  /** `text` holds the entries of the unread blocks. */
  fill(text: string): void {
    this.#text = text + this.#text
    this.unread = 0
  }

  /** Its entries, and then those of `later`. No block may be unread. */
  entries(later: Buffer): Entry[] {
    const unpacked = this.#packed?.map((each) => inflateRawSync(each)) ?? []
    return entriesIn(Buffer.concat([...unpacked, Buffer.from(this.#text, 'latin1'), later]), IN_PENDING_LOG)
  }

  /** Reading the entries back instead would take a block, nearly all of other keys, for each checkpoint. */
  pack(): void {
    if (this.unread > 0 || this.#text.length < PACK_AT_BYTES) return
    // A copy of its own, since the result is a view of a larger buffer.
    const packed = new Uint8Array(deflateRawSync(Buffer.from(this.#text, 'latin1'), { level: 1, memLevel: 5 }))
    this.#packed ??= []
    this.#packed.push(Buffer.from(packed.buffer))
    this.#packedBytes += PACKED_BYTES + packed.length
    this.#text = ''
  }

  forget(): void {
    this.#packed = undefined
    this.#packedBytes = 0
    this.#text = ''
    this.unread = this.blocks.length
  }
}
