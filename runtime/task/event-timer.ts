import { checkEventTime } from '../../core/event-time.ts'
import type { EventTime } from '../../processors/processor.ts'
import type { Deadline } from '../../state/backend.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { Journal } from '../../state/journal.ts'
import type { StoredClock } from './progress.ts'

/** The clock of one keyed punctuator on event time, in one task. */
export class EventTimer {
  readonly deadlines: DeadlineCache
  time = -1
  readonly #options: EventTime
  readonly #journal: Journal
  /** Its time after the last record, and when that came. */
  #heardTime = -1
  #heardAt = 0

  constructor(deadlines: DeadlineCache, options: EventTime, journal: Journal) {
    this.deadlines = deadlines
    this.#options = options
    this.#journal = journal
  }

  /** Deadlines up to this one are due. */
  get reached(): number {
    return this.time - this.#options.delayMs
  }

  /** The earliest deadline, if it is due. The deadlines must be loaded. */
  get due(): Deadline | undefined {
    const first = this.deadlines.peek()
    return first && first.dueAt <= this.reached ? first : undefined
  }

  /** When the wall clock would bring it to its earliest deadline, if no record came before. */
  get quietAt(): number {
    const { delayMs, idleMs } = this.#options
    const first = idleMs === undefined ? undefined : this.deadlines.peek()
    return first ? this.#heardAt + Math.max(idleMs as number, first.dueAt + delayMs - this.#heardTime) : Infinity
  }

  get stored(): StoredClock {
    return [this.time, this.#heardTime, this.#heardAt]
  }

  restore(stored: StoredClock | undefined, now: number): void {
    ;[this.time, this.#heardTime, this.#heardAt] = stored ?? [-1, -1, now]
  }

  advance(timestamp: number, now: number): void {
    const { time } = this
    const next = Math.min(checkEventTime(timestamp, now), now)
    if (next > time) {
      this.#journal.record(() => {
        this.#heardTime = this.time = time
      })
      this.time = next
    }
    this.#heardTime = this.time
    this.#heardAt = now
  }

  /** No record has come up to this time of the wall clock. */
  quietThrough(wallTime: number): void {
    if (this.quietAt >= wallTime) return
    this.time = Math.max(this.time, this.#heardTime + Math.floor(wallTime) - this.#heardAt)
  }
}
