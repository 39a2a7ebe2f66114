import { FetchBudget } from '../task/fetch-budget.ts'
import type { Task } from '../task/task.ts'
import type { Reader } from '../transport.ts'

/** How an instance's memory is shared out. The rest is left for the slices in progress and for garbage. */
export class Budget {
  /** A checkpoint starts at this much unsaved work. */
  readonly checkpointBytes: number
  /** Processing pauses at this much, until the checkpoint in flight ends. */
  readonly unsavedBytes: number
  /** The part of the caches that says which calls are pending, and cannot be evicted. Input pauses at this much. */
  readonly ticketBytes: number
  readonly #cacheBytes: number
  readonly #memoryBytes: number

  constructor(memoryBytes: number) {
    this.checkpointBytes = memoryBytes / 10
    this.unsavedBytes = memoryBytes / 7
    this.ticketBytes = memoryBytes / 4
    this.#cacheBytes = memoryBytes / 2
    this.#memoryBytes = memoryBytes
  }

  forFetching(reader: Reader): FetchBudget {
    return new FetchBudget(reader, this.#memoryBytes / 16, this.#memoryBytes / 4)
  }

  /** A task may use what the others leave free, and can always count on an equal share. */
  cacheBytes(tasks: readonly Task[]): (task: Task) => number {
    const holders = tasks.filter(({ cachedBytes }) => cachedBytes > 0)
    const free = this.#cacheBytes - holders.reduce((sum, { cachedBytes }) => sum + cachedBytes, 0)
    return ({ cachedBytes }) => Math.max(this.#cacheBytes / Math.max(1, holders.length), cachedBytes + free)
  }
}
