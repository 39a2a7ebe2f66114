import { type Entry, entriesIn, INDEXED } from './entry.ts'

const NEWLINE = 0x0a

/** Each key of a block, and the bytes that its entries take. */
export type Directory = [key: string, length: number][]

/** A block is one line of JSON, its directory, and then each key's entries. */
export function writeBlock(directory: Directory, entries: Buffer): Buffer {
  return Buffer.concat([Buffer.from(`${JSON.stringify(directory)}\n`), entries])
}

export class BlockReader {
  readonly #bytes: Buffer
  readonly #sections = new Map<string, [start: number, end: number]>()
  /** By key, then id. */
  readonly #found = new Map<string, Map<string, Entry>>()

  constructor(bytes: Buffer) {
    this.#bytes = bytes
    let at = bytes.indexOf(NEWLINE) + 1
    for (const [key, length] of JSON.parse(bytes.toString('utf8', 0, at)) as Directory) {
      this.#sections.set(key, [at, at + length])
      at += length
    }
  }

  keys(): Iterable<string> {
    return this.#sections.keys()
  }

  /** All the key's entries, as a view of the block. */
  section(key: string): Buffer {
    return this.#bytes.subarray(...(this.#sections.get(key) ?? [0, 0]))
  }

  indexed(key: string): Entry[] {
    return entriesIn(this.section(key), INDEXED)
  }

  /** The id's newest entry. */
  find(key: string, id: string): Entry | undefined {
    if (!this.#found.has(key)) this.#found.set(key, new Map(this.indexed(key).map((entry) => [entry.id, entry])))
    return this.#found.get(key)?.get(id)
  }
}
