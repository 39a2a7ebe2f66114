import type { Deadline } from '../../state/backend.ts'
import type { EventTimer } from './event-timer.ts'
import type { ProcessorCalls } from './processor-calls.ts'
import { punctuationUnit, type Unit } from './unit.ts'

/** One record can make any number of deadlines due. After this many, the task checkpoints or lets others work. */
const FIRINGS_PER_TURN = 16_384
const PRELOADED = 1024

/** Fires one step's deadlines on event time. Each may set an earlier one than the next, so they go one at a time. */
export class StepTimers {
  /** From when it is woken until nothing is due, or else until the run ends. */
  awake = false
  readonly #calls: ProcessorCalls
  readonly #timers: readonly (readonly [string, EventTimer])[]
  #firings = 0

  constructor(calls: ProcessorCalls) {
    this.#calls = calls
    this.#timers = [...calls.station.timers]
  }

  get loaded(): boolean {
    return this.#timers.every(([, { deadlines }]) => deadlines.loaded)
  }

  get mayBeDue(): boolean {
    for (const [, timer] of this.#timers) if (!timer.deadlines.loaded || timer.due) return true
    return false
  }

  /** It has used up its turn. */
  get spent(): boolean {
    return this.#firings >= FIRINGS_PER_TURN
  }

  wake(): void {
    this.awake = true
    this.#firings = 0
  }

  /** Of equal deadlines, that of the punctuator declared first. It must be `loaded`. */
  next(now: number): Unit | undefined {
    let first: { punctuator: string; timer: EventTimer; deadline: Deadline } | undefined
    for (const [punctuator, timer] of this.#timers) {
      const deadline = timer.due
      if (deadline && deadline.dueAt < (first?.deadline.dueAt ?? Infinity)) first = { punctuator, timer, deadline }
    }
    this.awake = first !== undefined
    if (!first) return undefined
    this.#firings++
    const { punctuator, timer, deadline } = first
    const { deadlines } = timer
    const call = this.#calls.keyed(punctuator, deadline.key, deadline.dueAt, now)
    if (!call.ready(now)) {
      for (const { key, dueAt } of deadlines.peekDue(timer.reached + 1, PRELOADED)) {
        this.#calls.keyed(punctuator, key, dueAt, now).ready(now)
      }
    }
    const step = this.#calls.station.step.name
    return punctuationUnit({ step, punctuator, key: deadline.key, due: { deadlines, deadline } }, call)
  }
}
