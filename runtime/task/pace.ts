/** A step should give other tasks their turn within about this time. */
const TARGET_MS = 5
/** A step that waits long for loads may run longer, up to this, since its units share the loads. */
const LOADING_TARGET_MS = 30
/** A wait also spans the steps of other tasks, which must not lengthen each other. */
const SHARE_OF_WAIT = 1 / 4

/** A step asks whether the event loop needs a turn once in this many units. */
export const UNITS_PER_BREATH = 32

/** Where a step's time went. */
export interface Spent {
  readonly busyMs: number
  readonly waitedMs: number
}

/** Learns how many units of work fit in one step. */
export class Pace {
  limit: number
  readonly #most: number

  constructor(first: number, most: number) {
    this.limit = first
    this.#most = most
  }

  record(units: number, { busyMs, waitedMs }: Spent): void {
    const targetMs = Math.min(Math.max(TARGET_MS, SHARE_OF_WAIT * waitedMs), LOADING_TARGET_MS)
    // It falls by halves at most, so that one pause for garbage collection costs little.
    if (busyMs > 2 * targetMs) this.limit = Math.max(1, this.limit >> 1)
    else if (units >= this.limit && busyMs < targetMs) this.limit = Math.min(this.#most, 2 * this.limit)
  }
}
