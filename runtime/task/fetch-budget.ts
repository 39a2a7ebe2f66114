import type { Reader } from '../transport.ts'

/** The memory that an instance's feeds hold between them. A fetch in flight may take it over its limits. */
export class FetchBudget {
  readonly #reader: Reader
  readonly #sharedBytes: number
  readonly #mostBytes: number
  #feeds = 0
  #bytes = 0

  /** Each feed reads ahead up to its part of `sharedBytes`, and none at all once they hold `mostBytes`. */
  constructor(reader: Reader, sharedBytes: number, mostBytes: number) {
    this.#reader = reader
    this.#sharedBytes = sharedBytes
    this.#mostBytes = mostBytes
  }

  get feedBytes(): number {
    return this.#sharedBytes / this.#feeds
  }

  get spent(): boolean {
    return this.#bytes >= this.#mostBytes
  }

  count(feeds: number): void {
    this.#feeds += feeds
  }

  add(bytes: number): void {
    const wasSpent = this.spent
    this.#bytes += bytes
    if (wasSpent && !this.spent) this.#reader.wake()
  }
}
