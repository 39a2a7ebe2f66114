import { toBuffer } from '../../core/bytes.ts'
import type { Page, Run } from '../backend.ts'
import type { Hash } from './id-hasher.ts'
import { ENTRY_BYTES, IndexEntries, type Location } from './index-entries.ts'

const IDS_PER_BUCKET = 96
/** A split-block Bloom filter: an id sets one bit in each word of one line. That is 16 bits an id. */
const IDS_PER_LINE = 16
const WORDS_PER_LINE = 8
const LINES_PER_PAGE = 128
const WORDS_PER_PAGE = WORDS_PER_LINE * LINES_PER_PAGE

/** Maps a hash word evenly onto 0 to `count` - 1. */
function spread(word: number, count: number): number {
  return Math.floor(((word >>> 0) / 2 ** 32) * count)
}

function filterBit({ h2, h3 }: Hash, word: number): number {
  return 1 << (word < 4 ? h2 >>> (8 * word) : h3 >>> (8 * (word - 4)))
}

/** One immutable run of the index, and those of its pages that are in memory. Buckets come first, then the filter. */
export class IndexRun {
  readonly run: Run
  readonly bucketCount: number
  bucketBytes = 0
  filterBytes = 0
  readonly #lineCount: number
  readonly #buckets = new Map<number, IndexEntries>()
  #filter: (Int32Array | undefined)[] = []

  constructor(run: Run) {
    this.run = run
    this.bucketCount = Math.ceil(run.count / IDS_PER_BUCKET)
    this.#lineCount = Math.ceil(run.count / IDS_PER_LINE)
  }

  /** Lays the entries out as this run's pages, and keeps them all in memory. Of two with one hash, the first is found. */
  build(entries: IndexEntries): Page[] {
    const { count } = this.run
    const starts = new Int32Array(this.bucketCount + 1)
    for (let at = 0; at < count; at++) starts[spread(entries.hash(at).h0, this.bucketCount) + 1]++
    for (let bucket = 0; bucket < this.bucketCount; bucket++) starts[bucket + 1] += starts[bucket]

    const sorted = IndexEntries.withRoom(count)
    const filter = new Int32Array(this.#lineCount * WORDS_PER_LINE)
    const ends = starts.slice()
    for (let at = 0; at < count; at++) {
      const hash = entries.hash(at)
      const { version, block } = entries.location(at)
      const position = ends[spread(hash.h0, this.bucketCount)]++
      sorted.setHash(position, hash)
      sorted.setLocation(position, version, block)
      const line = spread(hash.h1, this.#lineCount) * WORDS_PER_LINE
      for (let word = 0; word < WORDS_PER_LINE; word++) filter[line + word] |= filterBit(hash, word)
    }

    const pages: Page[] = []
    const add = (bytes: Uint8Array): void => {
      this.#keep(pages.length, bytes)
      pages.push({ run: this.run.id, page: pages.length, bytes: toBuffer(bytes) })
    }
    for (let bucket = 0; bucket < this.bucketCount; bucket++) {
      add(sorted.bytes.subarray(starts[bucket] * ENTRY_BYTES, starts[bucket + 1] * ENTRY_BYTES))
    }
    for (let word = 0; word < filter.length; word += WORDS_PER_PAGE) {
      add(new Uint8Array(filter.buffer).subarray(4 * word, 4 * (word + WORDS_PER_PAGE)))
    }
    return pages
  }

  /** The id's location, undefined if the run lacks it, or the number of the page that must be loaded to tell. */
  find(hash: Hash): Location | undefined | number {
    const line = spread(hash.h1, this.#lineCount)
    const filterPage = Math.floor(line / LINES_PER_PAGE)
    const filter = this.#filter[filterPage]
    if (!filter) return this.bucketCount + filterPage
    const first = (line % LINES_PER_PAGE) * WORDS_PER_LINE
    for (let word = 0; word < WORDS_PER_LINE; word++) {
      if ((filter[first + word] & filterBit(hash, word)) === 0) return undefined
    }

    const bucketPage = spread(hash.h0, this.bucketCount)
    const bucket = this.#buckets.get(bucketPage)
    if (!bucket) return bucketPage
    for (let at = 0; at < bucket.length; at++) if (bucket.matches(at, hash)) return bucket.location(at)
    return undefined
  }

  /** Copies the page, which aligns it and frees the socket's buffer. */
  admit({ page, bytes }: Page): void {
    this.#keep(page, new Uint8Array(bytes))
  }

  dropBuckets(): void {
    this.#buckets.clear()
    this.bucketBytes = 0
  }

  dropFilter(): void {
    this.#filter = []
    this.filterBytes = 0
  }

  #keep(page: number, bytes: Uint8Array): void {
    if (page < this.bucketCount) {
      this.#buckets.set(page, new IndexEntries(bytes))
      this.bucketBytes += bytes.length
    } else {
      this.#filter[page - this.bucketCount] = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4)
      this.filterBytes += bytes.length
    }
  }
}
