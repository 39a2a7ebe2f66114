import type { Hash } from './id-hasher.ts'

export const ENTRY_BYTES = 32
const WORDS = ENTRY_BYTES / 4
const NUMBERS = ENTRY_BYTES / 8

/** What the index knows of an id's newest entry. */
export interface Location {
  /** NaN for none. */
  readonly version: number
  readonly block: number
}

/** Packed index entries: the hash, then the version and the block id as doubles, all little-endian. */
export class IndexEntries {
  readonly bytes: Uint8Array
  readonly #words: Int32Array
  readonly #numbers: Float64Array

  /** `bytes` must start at a multiple of eight in its buffer. */
  constructor(bytes: Uint8Array) {
    this.bytes = bytes
    this.#words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4)
    this.#numbers = new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8)
  }

  static withRoom(count: number): IndexEntries {
    return new IndexEntries(new Uint8Array(count * ENTRY_BYTES))
  }

  get length(): number {
    return this.bytes.length / ENTRY_BYTES
  }

  matches(at: number, { h0, h1, h2, h3 }: Hash): boolean {
    const words = this.#words
    const word = at * WORDS
    return words[word] === h0 && words[word + 1] === h1 && words[word + 2] === h2 && words[word + 3] === h3
  }

  hash(at: number): Hash {
    const words = this.#words
    const word = at * WORDS
    return { h0: words[word], h1: words[word + 1], h2: words[word + 2], h3: words[word + 3] }
  }

  location(at: number): Location {
    return { version: this.#numbers[at * NUMBERS + 2], block: this.#numbers[at * NUMBERS + 3] }
  }

  setHash(at: number, { h0, h1, h2, h3 }: Hash): void {
    const words = this.#words
    const word = at * WORDS
    words[word] = h0
    words[word + 1] = h1
    words[word + 2] = h2
    words[word + 3] = h3
  }

  setLocation(at: number, version: number, block: number): void {
    this.#numbers[at * NUMBERS + 2] = version
    this.setBlock(at, block)
  }

  setBlock(at: number, block: number): void {
    this.#numbers[at * NUMBERS + 3] = block
  }
}
