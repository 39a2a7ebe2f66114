/** A step should leave the event loop within about this time. */
const TARGET_MS = 5

/** Learns how many units of work fit in one step. */
export class Pace {
  limit: number
  readonly #most: number

  constructor(first: number, most: number) {
    this.limit = first
    this.#most = most
  }

  record(units: number, tookMs: number): void {
    // It falls by halves at most, so that one pause for garbage collection costs little.
    if (tookMs > 2 * TARGET_MS) this.limit = Math.max(1, this.limit >> 1)
    else if (units >= this.limit && tookMs < TARGET_MS) this.limit = Math.min(this.#most, 2 * this.limit)
  }
}
