import type { Hash } from './id-hasher.ts'
import { IndexEntries, type Location } from './index-entries.ts'

const FIRST_CAPACITY = 64

/** A hash table of index entries in flat memory, which the garbage collector never walks. */
export class IndexTable {
  entries = IndexEntries.withRoom(FIRST_CAPACITY)
  count = 0
  /** Open addressing, in pairs: an entry's position plus one, and a word of its hash, which spares a miss a look at it. */
  #cells = new Int32Array(4 * FIRST_CAPACITY)

  get bytes(): number {
    return this.entries.bytes.length + this.#cells.byteLength
  }

  get(hash: Hash): Location | undefined {
    const cell = this.#cells[this.#cellOf(hash)]
    return cell === 0 ? undefined : this.entries.location(cell - 1)
  }

  /** Returns the entry's position, which never changes. */
  set(hash: Hash, version: number, block: number): number {
    if (this.count === this.entries.length) this.#grow()
    const cell = this.#cellOf(hash)
    if (this.#cells[cell] === 0) {
      this.entries.setHash(this.count, hash)
      this.#cells[cell] = ++this.count
      this.#cells[cell + 1] = hash.h3
    }
    const position = this.#cells[cell] - 1
    this.entries.setLocation(position, version, block)
    return position
  }

  /** No other entry probed past the newest one, so it alone can go without a tombstone. */
  removeNewest(): void {
    this.#cells[this.#cellOf(this.entries.hash(--this.count))] = 0
  }

  #cellOf(hash: Hash): number {
    const cells = this.#cells
    const mask = cells.length - 2
    let cell = hash.h3 & mask
    while (cells[cell] !== 0 && !(cells[cell + 1] === hash.h3 && this.entries.matches(cells[cell] - 1, hash))) {
      cell = (cell + 2) & mask
    }
    return cell
  }

  #grow(): void {
    const { bytes } = this.entries
    this.entries = IndexEntries.withRoom(2 * this.count)
    this.entries.bytes.set(bytes)
    const cells = new Int32Array(8 * this.count)
    const mask = cells.length - 2
    for (let position = 0; position < this.count; position++) {
      const { h3 } = this.entries.hash(position)
      let cell = h3 & mask
      while (cells[cell] !== 0) cell = (cell + 2) & mask
      cells[cell] = position + 1
      cells[cell + 1] = h3
    }
    this.#cells = cells
  }
}
