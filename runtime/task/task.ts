import type { Clock } from '../../core/clock.ts'
import { type MillraceError, RecordError, type StopError } from '../../core/errors.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import { MIB } from '../../core/units.ts'
import type { Dependency } from '../../processors/async/dependency.ts'
import type { PastProgress, StateChanges, StateReader } from '../../state/backend.ts'
import type { DeadLetter, DeadLetterStore } from '../../state/dead-letter.ts'
import { TaskState } from '../../state/task-state.ts'
import type { Gate } from '../calls/gate.ts'
import { awaitedBy, lookupsOf, type StagePlan } from '../plan.ts'
import { Commands } from './commands.ts'
import { Executor, type Ran } from './executor.ts'
import { Holds } from './holds.ts'
import type { InputFeed } from './input-feed.ts'
import { Intake, type IntakeHost } from './intake.ts'
import { countVotes, MISPLACED_KEY } from './key-check.ts'
import { LetterWriter } from './letter-writer.ts'
import { Pace, UNITS_PER_BREATH } from './pace.ts'
import { type Progress, pastProgress, withCounts } from './progress.ts'
import type { QueueTask } from './queues/queue-station.ts'
import { Queues } from './queues/queues.ts'
import { Results } from './results.ts'
import { Schedule } from './schedule.ts'
import { type SerdeHost, SerdeWaits } from './serde-waits.ts'
import { type Counts, totalsOf } from './tally.ts'
import type { Unit } from './unit.ts'
import { Wiring, type WiringHost } from './wiring.ts'

/** Records that fan out end a step early, so that the memory budget is looked at again. */
const STEP_OUTPUT_BYTES = 4 * MIB

export interface TaskHost extends IntakeHost, WiringHost, SerdeHost {
  readonly gates: ReadonlyMap<Dependency, Gate>
  readonly clock: Clock
  readonly backend: StateReader & { readonly deadLetters: DeadLetterStore }
  /** Makes this the stage's partitioner, unless another instance has already chosen. */
  learnPartitioner(stagePlan: StagePlan, partitioner: Partitioner): Promise<void>
  /** Asks Kafka now, and throws if the stage's inputs are no longer as its state needs them. */
  checkInputs(stagePlan: StagePlan): Promise<void>
}

/** What the instance allows its tasks for now. */
export interface Steering {
  readonly now: number
  /** Inputs of lower rank are shed. */
  readonly leastRank: number
  /** Inputs of lower rank give way, since some task has records of this one. */
  readonly firstRank: number
  /** For each task's pending calls. */
  readonly ticketBytes: number
}

/** A task's share of a checkpoint. */
export interface Cut {
  readonly progress: Progress
  readonly history: PastProgress | undefined
  readonly state: StateChanges
  readonly results: Results
}

/** One stage on one partition, in memory. After any failure it is thrown away and opened again from MySQL. */
export class Task {
  readonly feeds: readonly InputFeed[]
  readonly state: TaskState
  readonly schedule: Schedule
  readonly holds: Holds
  readonly queues: Queues
  readonly commands: Commands
  /** It has done something that no checkpoint has taken. */
  dirty: boolean
  /** Its caches are over their budget, so it needs a step even without work. */
  crowded = false
  /** The size of its caches after the last step. */
  cachedBytes: number
  /** An operator has paused it. It still obeys commands, and takes the results of calls in flight. */
  paused = false
  /** It reads nothing until the stages that its table joins depend on have caught up. */
  awaitsTables: boolean
  closed = false
  readonly #host: TaskHost
  readonly #stagePlan: StagePlan
  readonly #intake: Intake
  readonly #serdes: SerdeWaits
  readonly #wiring: Wiring
  readonly #executor: Executor
  readonly #recordPace = new Pace(64, 4096)
  readonly #deadlinePace = new Pace(16, 1024)
  /** As of the last checkpoint. */
  #progress: Progress
  #cutInFlight = false
  #barrier: { readonly time: number; readonly ends: readonly number[] } | undefined

  private constructor(host: TaskHost, stagePlan: StagePlan, partition: number, progress: Progress, state: TaskState) {
    const { clock } = host
    this.#host = host
    this.#stagePlan = stagePlan
    this.#progress = progress
    this.state = state
    this.cachedBytes = state.bytes
    const { stage, onError, placement } = stagePlan
    this.awaitsTables = awaitedBy(host.plan, stagePlan).length > 0
    const holds = new Holds(
      onError,
      placement,
      Object.values(totalsOf(Object.entries(progress.counts), 'parked')).some(Boolean),
    )
    this.holds = holds
    const wiring = new Wiring(host, stagePlan, partition, state, holds)
    this.#wiring = wiring
    this.commands = new Commands(wiring.processors)
    this.schedule = new Schedule([...wiring.processors.values()].reverse(), progress, Math.floor(clock.now()))
    this.dirty = this.schedule.isNew
    const letters = new LetterWriter(stage, holds, wiring.counts)
    this.queues = new Queues(this.#forQueues(letters), stagePlan, state.queues, host.gates)
    const parts = { clock, state, wiring, schedule: this.schedule, holds, letters, queues: this.queues }
    this.#executor = new Executor(parts, new Results(host, partition))
    this.#serdes = new SerdeWaits(host, stagePlan)
    this.#intake = new Intake(host, stagePlan, partition, progress)
    this.feeds = this.#intake.feeds
  }

  /** `progress` must have a position for every input. */
  static async open(host: TaskHost, stagePlan: StagePlan, partition: number, progress: Progress): Promise<Task> {
    const { stores, deadlines } = stagePlan.stage
    const { backend: reader, plan, clock } = host
    const now = Math.floor(clock.now())
    const lookups = lookupsOf(plan, stagePlan)
    const state = await TaskState.open({ reader, partition, stores, deadlines, lookups, hasher: plan.hasher, now })
    return new Task(host, stagePlan, partition, progress, state)
  }

  get stop(): StopError | undefined {
    return this.#executor.stop
  }

  /** Why it reads no input, until an operator acts or a serde is prepared. */
  get problem(): MillraceError | undefined {
    return this.stop ?? this.holds.problem ?? this.#serdes.problem
  }

  /** It neither reads input nor fires punctuators for now. */
  get stalled(): boolean {
    return this.stop !== undefined || this.holds.full || this.lettersDue || !this.#serdes.canEncode
  }

  /** Dead letters wait for a pause to end and for room in the queues, as input does. */
  get lettersDue(): boolean {
    const { due, full, hasLooked } = this.holds
    return due && this.#serdes.canEncode && (!hasLooked || (!this.paused && (full || this.queues.room > 0)))
  }

  get results(): Results {
    return this.#executor.results
  }

  get dirtyBytes(): number {
    return this.results.bytes + this.state.dirtyBytes
  }

  /** When it next has work that no input brings. */
  get dueAt(): number {
    const own = this.stalled ? Infinity : Math.min(this.queues.dueAt, this.#reading ? this.schedule.dueAt : Infinity)
    return Math.min(own, this.#serdes.dueAt)
  }

  /** When a held deadline, a gap or a table join will need a barrier. */
  get barrierAt(): number {
    if (this.awaitsTables) return 0
    return this.#barrier || this.stalled ? Infinity : Math.min(this.schedule.heldAt, this.queues.heldAt)
  }

  /** MySQL has all that it has done. */
  get saved(): boolean {
    return !this.dirty && !this.#cutInFlight
  }

  /** As of the last checkpoint. */
  get counts(): Counts {
    return this.#progress.counts
  }

  /** Once each feed has reached its end, all input that existed at `time` is processed. */
  setBarrier(time: number, ends: readonly number[]): void {
    this.#barrier = { time, ends }
    this.#checkBarrier()
  }

  steer({ now, leastRank, firstRank, ticketBytes }: Steering, mayCall: boolean): void {
    this.#intake.leastRank = leastRank
    this.#intake.firstRank = firstRank
    this.queues.steer(mayCall && !this.stalled, this.paused || this.#stagePlan.rank < leastRank, ticketBytes, now)
  }

  /** It could read records of this rank or above now. */
  hasInput(rank: number): boolean {
    return this.#taking && this.#intake.canRead(rank)
  }

  /** More of its work is about to be done, so a checkpoint would gain by waiting. */
  isBusy(now: number): boolean {
    return this.#reading && ((this.#taking && this.#intake.lagging) || this.dueAt <= now)
  }

  hasWork(now: number): boolean {
    if (this.#serdes.dueAt <= now) return true
    if (this.stalled) return !this.stop && this.lettersDue && this.saved
    if (this.crowded || this.dueAt <= now || this.hasInput(this.#intake.firstRank)) return true
    if (this.commands.waiting.length > 0) return true
    return this.#taking && (this.#intake.unread.length > 0 || this.#inputError !== undefined)
  }

  /**
   * Runs a page of dead letters, or else takes the results of calls, fires what is due and processes a slice of the
   * input. While `draining`, it only takes results.
   */
  async step(cacheBytes: number, draining = false): Promise<void> {
    const { backend, clock } = this.#host
    const id = { stage: this.#stagePlan.stage.name, partition: this.#wiring.partition }
    const couldEncode = this.#serdes.canEncode
    this.#serdes.review(clock.now())
    if (!couldEncode) return
    if (this.lettersDue)
      await this.holds.look(backend.deadLetters, id, this.paused ? undefined : (letters) => this.#rerun(letters))
    else {
      const now = clock.now()
      if (this.queues.dueAt <= now) await this.queues.work(now)
      if (this.commands.waiting.length > 0 && !draining) await this.#obey(this.#begin(clock.now()))
      if (this.#reading && !draining) await this.#work()
    }
    if (this.stop) for (const feed of this.feeds) feed.shut(this.stop)
    this.#checkBarrier()
    this.crowded = false
    await this.state.tidy(cacheBytes)
    this.schedule.review(Math.floor(clock.now()))
    this.cachedBytes = this.state.bytes
    // Some memory can be freed only by a checkpoint.
    this.dirty ||= this.state.dirtyBytes > 0
  }

  /** Call it between steps. */
  cut(): Cut {
    const { results } = this
    const now = Math.floor(this.#host.clock.now())
    this.#executor.results = new Results(this.#host, this.#wiring.partition)
    this.dirty = false
    this.#cutInFlight = true
    const inputs = { ...this.#progress.inputs, ...this.#intake.cut(results.tally) }
    results.outputs.countInto(results.tally)
    this.#wiring.counts.moveInto(results.tally)
    const history = pastProgress(this.#progress, now)
    const { counts, minute } = withCounts(this.#progress, results.tally.counts)
    this.queues.cut()
    const { time: streamTime, periodic, clocks } = this.schedule
    const progress = { inputs, streamTime, periodic, clocks, counts, at: now, minute: history?.time ?? minute }
    return { progress, history, state: this.state.cut(now), results }
  }

  /** The last cut is durable, with this progress. */
  acknowledge(progress: Progress): void {
    this.#progress = progress
    this.#cutInFlight = false
    this.state.acknowledge()
    this.queues.acknowledge()
  }

  close(): void {
    if (!this.closed) for (const feed of this.feeds) feed.close()
    this.closed = true
    this.queues.close()
  }

  /** It takes input and fires punctuators. A full queue stops both. */
  get #reading(): boolean {
    return !this.stalled && !this.paused && !this.awaitsTables && this.queues.room > 0
  }

  /** Punctuators still fire while a serde keeps the input waiting. */
  get #taking(): boolean {
    return this.#reading && !this.#serdes.waiting
  }

  #forQueues(letters: LetterWriter): QueueTask {
    const { clock, wake } = this.#host
    return {
      clock,
      wake,
      schedule: this.schedule,
      load: () => this.state.load(),
      count: (name, count) => this.results.tally.add(name, count),
      release: (releases) => {
        const now = this.#begin(clock.now())
        return this.#run(
          releases.map((release) => this.#wiring.beginRelease(release)),
          now,
        )
      },
      reject: (rejection) => {
        letters.reject(rejection, Math.floor(clock.now()), this.results)
        return this.holds.ofKey(rejection.key) !== undefined
      },
    }
  }

  /** A feed's failure stops the task only once the good records before it are in a checkpoint. */
  get #inputError(): Error | undefined {
    return this.dirty ? undefined : this.#intake.error
  }

  /** Returns the time that the next units will see. */
  #begin(time: number): number {
    this.#wiring.now = Math.floor(time)
    return this.#wiring.now
  }

  #checkBarrier(): void {
    const barrier = this.#barrier
    if (!barrier || this.feeds.some(({ offset }, at) => offset < barrier.ends[at])) return
    this.schedule.caughtUpThrough = barrier.time
    this.#barrier = undefined
  }

  async #work(): Promise<void> {
    const { clock } = this.#host
    if (this.#inputError) throw this.#inputError
    if (this.schedule.dueAt <= clock.now()) await this.#fire(clock.now())
    if (this.schedule.overdue || this.#serdes.waiting) return
    this.#intake.fill(Math.min(this.#recordPace.limit, this.queues.room), clock.now())
    // The clock is read after the records, so that none is given a time from before it arrived.
    if (this.#intake.unread.length > 0) await this.#process(clock.now())
    if (!this.stop && this.#intake.skip()) this.dirty = true
  }

  async #rerun(letters: readonly DeadLetter[]): Promise<void> {
    this.dirty = true
    const now = this.#begin(this.#host.clock.now())
    const units: Unit[] = []
    for (const letter of letters) {
      if (letter.state === 'discard') this.results.resolutions.push({ id: letter.id, state: 'discarded' })
      else {
        if (this.#serdes.checksInput) await this.#serdes.prepareLetter(letter)
        units.push(this.#wiring.beginLetter(letter))
      }
    }
    await this.#run(units, now)
  }

  async #obey(now: number): Promise<void> {
    this.dirty = true
    for (const command of this.commands.waiting.splice(0)) {
      if (this.stop) return
      await this.#executor.run([this.#wiring.beginCommand(command)], now)
      this.results.commands.push(command.id)
    }
  }

  async #fire(time: number): Promise<void> {
    this.dirty = true
    const units = this.schedule.takeDue(time, this.#deadlinePace.limit)
    this.#deadlinePace.record(units.length, await this.#executor.run(units, this.#begin(time)))
  }

  async #process(time: number): Promise<void> {
    const now = this.#begin(time)
    const { unread } = this.#intake
    const units: Unit[] = []
    let breathedMs = 0
    for (let bytes = 0; units.length < unread.length && bytes < STEP_OUTPUT_BYTES; ) {
      const breath = units.length % UNITS_PER_BREATH === 0 && this.#host.clock.breatheIfDue?.()
      if (breath) breathedMs += await breath
      if (this.#serdes.checksInput && !this.#serdes.canDecode(unread[units.length])) break
      const unit = this.#wiring.begin(unread[units.length])
      units.push(unit)
      bytes += unit.emittedBytes
    }
    if (units.length === 0) return
    this.dirty = true
    this.schedule.lastInputAt = now
    const beginMs = this.#host.clock.now() - time - breathedMs
    const { units: ran, busyMs, waitedMs } = await this.#run(units, now)
    this.#intake.unread = unread.slice(ran)
    this.#recordPace.record(units.length, { busyMs: beginMs + busyMs, waitedMs })
  }

  async #run(units: readonly Unit[], now: number): Promise<Ran> {
    const learnt = countVotes(this.#wiring.votes)
    if (learnt) await this.#host.learnPartitioner(this.#stagePlan, learnt)
    // A topic that has gained partitions shows first as misplaced keys, and those records are not at fault.
    if (units.some(isMisplaced)) await this.#host.checkInputs(this.#stagePlan)
    return this.#executor.run(units, now)
  }
}

function isMisplaced({ failure }: Unit): boolean {
  return failure?.error instanceof RecordError && failure.error.code === MISPLACED_KEY
}
