import type { ConcurrencyRange } from '../../processors/async/dependency.ts'

const LEAST_ROUND = 5
const SHRINK = 0.75
const GROW = 1.25

/** Follows the median time of each round of calls. A mean would follow the one key that hangs. */
export class Concurrency {
  limit: number
  readonly #range: ConcurrencyRange
  #calls = 0
  #slow = 0
  #fast = 0

  constructor(range: ConcurrencyRange) {
    this.#range = range
    this.limit = range.min
  }

  record(ms: number): void {
    const { min, max, slow, fast } = this.#range
    if (ms > slow) this.#slow++
    else if (ms < fast) this.#fast++
    if (++this.#calls < Math.max(LEAST_ROUND, this.limit)) return
    if (2 * this.#slow > this.#calls) this.limit = Math.max(min, Math.floor(this.limit * SHRINK))
    else if (2 * this.#fast > this.#calls) this.limit = Math.min(max, Math.ceil(this.limit * GROW))
    this.#calls = this.#slow = this.#fast = 0
  }
}
