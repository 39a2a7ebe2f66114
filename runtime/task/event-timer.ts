import { checkEventTime } from '../../core/event-time.ts'
import type { EventTime } from '../../processors/processor.ts'
import type { Deadline } from '../../state/backend.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { Journal } from '../../state/journal.ts'
import type { StoredClock } from './progress.ts'

/** A record that is further ahead of the wall clock says nothing of the time. */
const CLOCK_SKEW_MS = 60_000

/**
 * The clock of one keyed punctuator on event time, in one task. Where records come from several tasks, one of those may
 * be hours ahead on a backlog. Such a clock is `held`: it moves to a time only once the others have caught up too.
 */
export class EventTimer {
  readonly deadlines: DeadlineCache
  time = -1
  readonly #options: EventTime
  readonly #journal: Journal
  readonly #held: boolean
  /** The time that it may take once all input that existed `at` that moment has been processed. */
  #claim: { readonly time: number; readonly at: number } | undefined
  /** The time that records have called for, and when the last came. */
  #heardTime = -1
  #heardAt = 0

  constructor(deadlines: DeadlineCache, options: EventTime, journal: Journal, held: boolean) {
    this.#held = held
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

  /** It can move on once all input that existed at this time of the wall clock has been processed. */
  get movesAt(): number {
    return Math.min(this.#claim?.at ?? Infinity, this.#quietAt)
  }

  get stored(): StoredClock {
    return [this.time, this.#heardTime, this.#heardAt]
  }

  restore(stored: StoredClock | undefined, now: number): void {
    ;[this.time, this.#heardTime, this.#heardAt] = stored ?? [-1, -1, now]
  }

  advance(timestamp: number, now: number): void {
    const [time, heardTime] = [this.time, this.#heardTime]
    if (checkEventTime(timestamp, now) > now + CLOCK_SKEW_MS) return
    const next = Math.max(time, Math.min(timestamp, now))
    this.#heardAt = now
    if (next <= heardTime) return
    this.#journal.record(() => {
      this.time = time
      this.#heardTime = heardTime
    })
    this.#heardTime = next
    if (!this.#held) this.time = next
  }

  /** Call it between steps, with the deadlines loaded. A held clock asks to move only when that would fire one. */
  review(now: number): void {
    if (this.#heardTime <= this.time || this.#firstTime > this.#heardTime) return
    this.#claim ??= { time: this.#heardTime, at: now }
  }

  /** All input that existed at this time of the wall clock has been processed. */
  catchUp(wallTime: number): void {
    if (this.#quietAt <= wallTime) {
      this.time = Math.max(this.time, this.#heardTime + Math.floor(wallTime) - this.#heardAt)
    }
    if (!this.#claim || this.#claim.at > wallTime) return
    this.time = Math.max(this.time, this.#claim.time)
    this.#claim = undefined
  }

  /** The time at which its earliest deadline is due. */
  get #firstTime(): number {
    return (this.deadlines.peek()?.dueAt ?? Infinity) + this.#options.delayMs
  }

  /** When the wall clock would bring it to that time, if no record came before. */
  get #quietAt(): number {
    const { idleMs } = this.#options
    return idleMs === undefined ? Infinity : this.#heardAt + Math.max(idleMs, this.#firstTime - this.#heardTime)
  }
}
