import type { Clock } from '../../core/clock.ts'
import { StopError } from '../../core/errors.ts'
import { SCHEMA_THREW } from '../../core/serde.ts'
import type { TaskState } from '../../state/task-state.ts'
import { THREW } from './dead-letter.ts'
import type { Holds } from './holds.ts'
import type { Arrival } from './inputs.ts'
import type { LetterWriter } from './letter-writer.ts'
import { type Spent, UNITS_PER_BREATH } from './pace.ts'
import type { Queues } from './queues/queues.ts'
import type { Results } from './results.ts'
import type { Schedule } from './schedule.ts'
import { StepTimers } from './step-timers.ts'
import type { Effect, Failure, ProcessorCall, Release, Unit } from './unit.ts'
import type { Wiring } from './wiring.ts'

/** When the user's code throws this many times in a row, the code is at fault. */
const MAX_THROWS = 1000

export interface ExecutorParts {
  readonly clock: Clock
  readonly state: TaskState
  readonly wiring: Wiring
  readonly schedule: Schedule
  readonly holds: Holds
  readonly letters: LetterWriter
  readonly queues: Queues
}

export interface Ran extends Spent {
  /** The units after these were not run, and have left no trace. */
  readonly units: number
}

type Work = Unit | Release | StepTimers

/** Runs units of work against a task's state, one at a time, each to its end or not at all. */
export class Executor {
  results: Results
  /** Set once too many units in a row have thrown. Nothing more is run. */
  stop: StopError | undefined
  readonly #parts: ExecutorParts
  #throws = 0
  /** Time spent waiting for loads in this run. */
  #waitedMs = 0

  constructor(parts: ExecutorParts, results: Results) {
    this.#parts = parts
    this.results = results
  }

  /**
   * A caller cannot time this, since other tasks run before it resumes.
   * A rejection leaves the task half-way through a unit, so it must be discarded.
   */
  async run(units: readonly Unit[], now: number): Promise<Ran> {
    const { wiring, clock, holds, letters, schedule } = this.#parts
    const { counts } = wiring
    const since = clock.now()
    this.#waitedMs = 0
    while (!allReady(units, now)) await this.#load()

    // Both are stacks. Work that a unit brings about is finished before the next unit begins.
    const following: Work[] = []
    const actions: (ProcessorCall | Effect)[] = []
    const readsInput = units[0]?.origin.kind === 'record'
    let at = 0
    let overdue = false
    let turns = 0
    let breathedMs = 0
    for (const timers of schedule.stepTimers) timers.awake = false
    this.#wakeTimers(following)
    while (following.length > 0 || (at < units.length && !this.stop && !(readsInput && (holds.full || overdue)))) {
      const breath = turns++ % UNITS_PER_BREATH === 0 && clock.breatheIfDue?.()
      if (breath) breathedMs += await breath
      const next = following.pop() ?? units[at++]
      let unit: Unit | undefined
      if (next instanceof StepTimers) {
        while (!next.loaded) await this.#load()
        if (next.spent) overdue = true
        else unit = next.next(now)
        if (unit) following.push(next)
      } else unit = 'origin' in next ? next : wiring.beginRelease(next)
      if (!unit || !consumeDeadline(unit)) continue
      if (holds.mustWait(unit)) {
        counts.takeBack(unit.countsFrom, unit.countsTo)
        if (unit.origin.kind === 'record') this.#passRecord(unit.origin, unit.eventTime, following)
        letters.park(unit, now, this.results)
        continue
      }

      letters.begin(unit, this.results)
      const countsFrom = counts.length
      const effects: Effect[] = []
      while (!unit.failure) {
        for (let added = unit.actions.pop(); added; added = unit.actions.pop()) actions.push(added)
        const action = actions.pop()
        if (!action) break
        if (action.kind !== 'call') effects.push(action)
        else {
          while (!action.ready(now)) await this.#load()
          this.#call(unit, action, now)
        }
      }
      if (unit.origin.kind === 'record') this.#passRecord(unit.origin, unit.eventTime, following)
      if (unit.failure) {
        actions.length = 0
        counts.takeBack(unit.countsFrom, unit.countsTo)
        counts.takeBack(countsFrom, counts.length)
        this.#reject(unit, unit.failure, now)
      } else this.#accept(effects, following, now)
    }
    for (const unit of units.slice(at)) counts.takeBack(unit.countsFrom, unit.countsTo)
    counts.keep()
    return { units: at, busyMs: clock.now() - since - breathedMs - this.#waitedMs, waitedMs: this.#waitedMs }
  }

  async #load(): Promise<void> {
    const { clock, state } = this.#parts
    const loading = state.load()
    if (!loading) throw new StopError('INTERNAL', 'A call waits for state that nothing loads. Please report this.')
    const since = clock.now()
    await loading
    this.#waitedMs += clock.now() - since
  }

  #call(unit: Unit, call: ProcessorCall, now: number): void {
    this.#parts.wiring.unit = unit
    try {
      call.run(now)
    } catch (error) {
      unit.fail(error)
    }
  }

  #passRecord({ feed, raw }: Arrival, eventTime: number | undefined, following: Work[]): void {
    feed.pass(raw)
    const due = this.#parts.schedule.observe(eventTime ?? raw.timestamp)
    if (due) following.push(...due.reverse())
  }

  #accept(effects: readonly Effect[], following: Work[], now: number): void {
    this.#parts.state.journal.keep()
    this.#throws = 0
    const { outputs, tally } = this.results
    let releases: Release[] | undefined
    for (const effect of effects) {
      if (effect.kind === 'emit') outputs.add(effect)
      else if (effect.kind === 'row') this.results.addRow(effect)
      else if (effect.kind === 'reject') this.#parts.letters.reject(effect, now, this.results)
      else if (effect.kind === 'count') tally.add(effect.name, 1)
      else if (effect.kind === 'schedule') effect.deadlines.set(effect.key, effect.dueAt)
      else if (effect.kind === 'measure') tally.measurements.push(effect.measurement)
      else if (effect.kind === 'enqueue') this.#parts.queues.accept(effect.step, effect.record, now)
      else if (releases) releases.push(effect)
      else releases = [effect]
    }
    if (releases) for (const release of releases.reverse()) following.push(release)
    this.#wakeTimers(following)
  }

  /** What a unit has made due goes before what it has released, and later steps before earlier ones. */
  #wakeTimers(following: Work[]): void {
    for (const timers of this.#parts.schedule.stepTimers) {
      if (timers.awake || !timers.mayBeDue) continue
      timers.wake()
      following.push(timers)
    }
  }

  #reject(unit: Unit, failure: Failure, now: number): void {
    const { step, error } = failure
    if (error instanceof StopError)
      throw new StopError(error.code, `Step "${step}": ${error.message}`, { cause: error })
    this.#parts.state.journal.rollBack()
    const code = this.#parts.letters.fail(unit, failure, now, this.results)
    // Letters that fail again say nothing new about the code.
    if ((code !== THREW && code !== SCHEMA_THREW) || unit.origin.kind === 'letter' || ++this.#throws < MAX_THROWS)
      return
    this.stop = new StopError(
      'THROWS_ON_EVERYTHING',
      `The code threw ${MAX_THROWS} times in a row, last in step "${step}". Those records are dead letters, which ` +
        'hold the errors, and the rest wait in Kafka. Deploy a fix, or run "millrace resume" to go on.',
    )
  }
}

function allReady(units: readonly Unit[], now: number): boolean {
  let ready = true
  for (const { actions } of units) {
    for (const action of actions) if (action.kind === 'call' && !action.ready(now)) ready = false
  }
  return ready
}

/** A deadline is used up even if its punctuator throws. Returns false if an earlier unit has moved it. */
function consumeDeadline({ origin }: Unit): boolean {
  if (origin.kind !== 'punctuation' || !origin.due) return true
  const { deadlines, deadline } = origin.due
  if (!deadlines.holds(deadline)) return false
  deadlines.set(deadline.key, undefined)
  return true
}
