import { type Cadence, cadenceOf } from '../../processors/cadence.ts'
import type { PeriodicPunctuator } from '../../processors/processor.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { Position } from '../../state/queue/chunk.ts'
import { deadlinesName } from '../../topology/step.ts'
import type { EventTimer } from './event-timer.ts'
import type { ProcessorCalls } from './processor-calls.ts'
import type { Progress } from './progress.ts'
import { StepTimers } from './step-timers.ts'
import { totalsOf } from './tally.ts'
import { punctuationUnit, type Unit } from './unit.ts'

/** A deadline fires once more than its time has passed. This is the least "more": exact in a double until 2248. */
export const TICK_MS = 1 / 1024

interface Keyed {
  readonly calls: ProcessorCalls
  readonly name: string
  readonly deadlines: DeadlineCache
  readonly held: boolean
}

interface Periodic {
  readonly calls: ProcessorCalls
  readonly name: string
  readonly punctuator: PeriodicPunctuator
  readonly cadence: Cadence
  readonly storedAs: string
  dueAt: number
}

/** How far a task has got in its input, and when its punctuators are due. */
export class Schedule implements Position {
  /** How many records the task has ever read. */
  records: number
  /** Stream time. */
  time: number
  /** When it last read a record, or was opened. */
  lastInputAt: number
  /** All input that existed at this time has been processed. */
  caughtUpThrough = Number.NEGATIVE_INFINITY
  /** Some periodic punctuator's first time is not stored yet, and restarts must not keep putting it off. */
  readonly isNew: boolean
  /** Of the steps that have punctuators on event time, in their order. */
  readonly stepTimers: StepTimers[] = []
  /** By stored name. */
  readonly #timers = new Map<string, EventTimer>()
  readonly #keyed: Keyed[] = []
  readonly #periodic: Periodic[] = []
  #streamDueAt = Number.POSITIVE_INFINITY

  constructor(processors: readonly ProcessorCalls[], progress: Progress, now: number) {
    this.records = Object.values(totalsOf(Object.entries(progress.counts), 'read')).reduce((sum, read) => sum + read, 0)
    this.time = progress.streamTime
    this.lastInputAt = now
    for (const calls of processors) {
      const { step, deadlines, timers } = calls.station
      const { keyed = {}, periodic = {} } = step.processor.punctuators ?? {}
      for (const [name, cache] of deadlines) {
        if (timers.has(name)) continue
        this.#keyed.push({ calls, name, deadlines: cache, held: keyed[name].waitForCatchUp === true })
      }
      if (timers.size > 0) this.stepTimers.push(new StepTimers(calls))
      for (const [name, timer] of timers) this.#timers.set(deadlinesName(step.name, name), timer)
      for (const [name, punctuator] of Object.entries(periodic)) {
        const cadence = cadenceOf(punctuator)
        const storedAs = `${step.name} ${name} ${cadence.label}`
        const dueAt = progress.periodic[storedAs] ?? cadence.first(now)
        this.#periodic.push({ calls, name, punctuator, cadence, storedAs, dueAt })
      }
    }
    for (const [name, timer] of this.#timers) timer.restore(progress.clocks?.[name], now)
    this.review(now)
    this.#keyed.sort((a, b) => Number(a.held) - Number(b.held))
    this.isNew = this.#periodic.some(({ storedAs }) => !(storedAs in progress.periodic))
    this.#streamDueAt = this.#periodicDueAt(true)
  }

  /** The earliest deadline of any key, held or not. */
  get firstDeadline(): number {
    const moves = Array.from(this.#timers.values(), ({ movesAt }) => movesAt)
    return Math.min(...moves, ...this.#keyed.map(({ deadlines }) => deadlines.peek()?.dueAt ?? Infinity))
  }

  get awaitsEventTime(): boolean {
    return this.#timers.values().some(({ deadlines }) => deadlines.peek())
  }

  /** Event time has passed deadlines that have not fired. They go before any more input. */
  get overdue(): boolean {
    return this.stepTimers.some(({ mayBeDue }) => mayBeDue)
  }

  /** When something can next fire. */
  get dueAt(): number {
    return this.overdue ? 0 : Math.min(this.#keyedDueAt(false), this.#periodicDueAt(false))
  }

  /** When a deadline will be due but for its wait for catch-up. */
  get heldAt(): number {
    return this.#keyedDueAt(true)
  }

  get periodic(): Progress['periodic'] {
    return Object.fromEntries(this.#periodic.map(({ storedAs, dueAt }) => [storedAs, dueAt]))
  }

  get clocks(): Progress['clocks'] {
    return this.#timers.size === 0
      ? undefined
      : Object.fromEntries([...this.#timers].map(([name, { stored }]) => [name, stored]))
  }

  /** Of each keyed punctuator, at most `limit`. Clocks that wait for catch-up move on, and the next run fires what they have reached. */
  takeDue(time: number, limit: number): Unit[] {
    const now = Math.floor(time)
    const units: Unit[] = []
    for (const timer of this.#timers.values()) timer.catchUp(Math.min(time, this.caughtUpThrough))
    for (const { calls, name: punctuator, deadlines, held } of this.#keyed) {
      for (const deadline of deadlines.takeDue(held ? Math.min(time, this.caughtUpThrough) : time, limit)) {
        const { key, dueAt } = deadline
        const origin = { step: calls.station.step.name, punctuator, key, due: { deadlines, deadline } }
        units.push(punctuationUnit(origin, calls.keyed(punctuator, key, dueAt, now)))
      }
    }
    return this.#periodic.length === 0 ? units : units.concat(this.#takePeriodic(false, now))
  }

  /** Call it after each step. */
  review(now: number): void {
    for (const timer of this.#timers.values()) timer.review(now)
  }

  /** Returns the punctuators that a record with this timestamp makes due. */
  observe(timestamp: number): Unit[] | undefined {
    this.records++
    if (timestamp > this.time) this.time = timestamp
    if (this.time < this.#streamDueAt) return undefined
    const units = this.#takePeriodic(true, this.time)
    this.#streamDueAt = this.#periodicDueAt(true)
    return units
  }

  #keyedDueAt(waiting: boolean): number {
    let earliest = Number.POSITIVE_INFINITY
    for (const { deadlines, held } of this.#keyed) {
      const dueAt = deadlines.peek()?.dueAt ?? Infinity
      if ((held && dueAt >= this.caughtUpThrough) === waiting) earliest = Math.min(earliest, dueAt + TICK_MS)
    }
    for (const { movesAt } of this.#timers.values()) {
      if (movesAt > this.caughtUpThrough === waiting) earliest = Math.min(earliest, movesAt)
    }
    return earliest
  }

  #periodicDueAt(onStreamTime: boolean): number {
    let earliest = Number.POSITIVE_INFINITY
    for (const { cadence, dueAt } of this.#periodic) {
      if (cadence.onStreamTime === onStreamTime) earliest = Math.min(earliest, dueAt)
    }
    return earliest
  }

  #takePeriodic(onStreamTime: boolean, time: number): Unit[] {
    const due = this.#periodic.filter(({ cadence, dueAt }) => cadence.onStreamTime === onStreamTime && dueAt <= time)
    return due.map((periodic) => {
      const { calls, name, punctuator, cadence } = periodic
      periodic.dueAt = cadence.next(periodic.dueAt, time)
      return punctuationUnit(
        { step: calls.station.step.name, punctuator: name, key: null },
        calls.periodic(punctuator, time),
      )
    })
  }
}
