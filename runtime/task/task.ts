import type { Clock } from '../../core/clock.ts'
import { RecordError, type StopError } from '../../core/errors.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import { MIB } from '../../core/units.ts'
import type { Command, StateChanges, StateReader } from '../../state/backend.ts'
import { TaskState } from '../../state/task-state.ts'
import { inputsOf, type StagePlan } from '../plan.ts'
import { Executor } from './executor.ts'
import { type FeedHost, InputFeed } from './input-feed.ts'
import { type Arrival, canRead, readSlice } from './inputs.ts'
import { countVotes, MISPLACED_KEY } from './key-check.ts'
import { Pace } from './pace.ts'
import type { Progress } from './progress.ts'
import { Results } from './results.ts'
import { punctuationUnit, Schedule } from './schedule.ts'
import { countName } from './tally.ts'
import type { Unit } from './unit.ts'
import { Wiring, type WiringHost } from './wiring.ts'

/** Records that fan out end a step early, so that the memory budget is looked at again. */
const STEP_OUTPUT_BYTES = 4 * MIB

export interface TaskHost extends FeedHost, WiringHost {
  readonly clock: Clock
  readonly backend: StateReader
  /** Makes this the stage's partitioner, unless another instance has already chosen. */
  learnPartitioner(stagePlan: StagePlan, partitioner: Partitioner): Promise<void>
  /** Asks Kafka now, and throws if the stage's inputs are no longer as its state needs them. */
  checkInputs(stagePlan: StagePlan): Promise<void>
}

/** A task's share of a checkpoint. */
export interface Cut {
  readonly progress: Progress
  readonly state: StateChanges
  readonly results: Results
}

/** One stage on one partition, in memory. After any failure it is thrown away and opened again from MySQL. */
export class Task {
  readonly feeds: readonly InputFeed[]
  readonly state: TaskState
  readonly schedule: Schedule
  /** It has done something that no checkpoint has taken. */
  dirty: boolean
  /** Its caches are over their budget, so it needs a step even without work. */
  crowded = false
  /** The size of its caches after the last step. */
  cachedBytes: number
  closed = false
  readonly #host: TaskHost
  readonly #stagePlan: StagePlan
  readonly #wiring: Wiring
  readonly #executor: Executor
  readonly #recordPace = new Pace(64, 4096)
  readonly #deadlinePace = new Pace(16, 1024)
  #progress: Progress
  /** Taken from the feeds, and left over from the last step. */
  #unread: Arrival[] = []
  #barrier: { readonly time: number; readonly ends: readonly number[] } | undefined
  #commands: Command[] = []
  /** A command stays listed until its checkpoint commits. */
  #knownCommands = new Set<number>()

  private constructor(host: TaskHost, stagePlan: StagePlan, partition: number, progress: Progress, state: TaskState) {
    const { clock, plan } = host
    this.#host = host
    this.#stagePlan = stagePlan
    this.#progress = progress
    this.state = state
    this.cachedBytes = state.bytes
    const wiring = new Wiring(host, stagePlan, partition, state)
    this.#wiring = wiring
    this.schedule = new Schedule([...wiring.processors.values()].reverse(), progress, Math.floor(clock.now()))
    this.dirty = this.schedule.isNew
    this.#executor = new Executor({
      clock,
      state,
      wiring,
      schedule: this.schedule,
      deadLetters: plan.deadLetters,
      onOutput: host.onOutput,
    })
    this.feeds = inputsOf(stagePlan, partition).map(
      (input) => new InputFeed(host, input, partition, progress.inputs[input.topic.name]),
    )
    for (const feed of this.feeds) {
      feed.siblings = this.feeds
      host.transport.reader.add(feed)
    }
  }

  /** `progress` must have a position for every input. */
  static async open(host: TaskHost, stagePlan: StagePlan, partition: number, progress: Progress): Promise<Task> {
    const { stores, deadlines } = stagePlan.stage
    const { backend: reader, plan, clock } = host
    const now = Math.floor(clock.now())
    const state = await TaskState.open({ reader, partition, stores, deadlines, hasher: plan.hasher, now })
    return new Task(host, stagePlan, partition, progress, state)
  }

  get paused(): StopError | undefined {
    return this.#executor.paused
  }

  get results(): Results {
    return this.#executor.results
  }

  get dirtyBytes(): number {
    return this.results.bytes + this.state.dirtyBytes
  }

  /** Records wait, here or in Kafka. */
  get lagging(): boolean {
    return this.#unread.length > 0 || this.feeds.some((feed) => feed.buffered || feed.behind)
  }

  /** When a held deadline will need a barrier. */
  get barrierAt(): number {
    return this.#barrier || this.paused ? Infinity : this.schedule.heldAt
  }

  /** Once each feed has reached its end, all input that existed at `time` is processed. */
  setBarrier(time: number, ends: readonly number[]): void {
    this.#barrier = { time, ends }
    this.#checkBarrier()
  }

  hasWork(now: number): boolean {
    if (this.paused) return false
    return (
      this.#unread.length + this.#commands.length > 0 ||
      this.crowded ||
      this.#inputError !== undefined ||
      canRead(this.feeds) ||
      this.schedule.dueAt <= now
    )
  }

  /** `commands` are all that MySQL lists for this task. */
  offer(commands: readonly Command[]): void {
    const mine = commands.filter(({ step, punctuator }) =>
      this.#wiring.processors.get(step)?.station.deadlines.has(punctuator),
    )
    this.#commands.push(...mine.filter(({ id }) => !this.#knownCommands.has(id)))
    this.#knownCommands = new Set(mine.map(({ id }) => id))
  }

  /** Fires what is due, then processes a slice of the input. */
  async step(cacheBytes: number): Promise<void> {
    const { clock } = this.#host
    if (this.#inputError) throw this.#inputError
    if (this.#commands.length > 0) await this.#obey(this.#begin(clock.now()))
    if (this.schedule.dueAt <= clock.now()) await this.#fire(clock.now())
    if (this.#unread.length === 0) this.#unread = readSlice(this.feeds, this.#recordPace.limit)
    // The clock is read after the records, so that none is given a time from before it arrived.
    if (this.#unread.length > 0) await this.#process(clock.now())
    if (this.#unread.length === 0 && !this.paused) for (const feed of this.feeds) this.dirty = feed.skip() || this.dirty
    if (this.paused) for (const feed of this.feeds) feed.shut(this.paused)
    this.#checkBarrier()
    this.crowded = false
    await this.state.tidy(cacheBytes)
    this.cachedBytes = this.state.bytes
    // Some memory can be freed only by a checkpoint.
    this.dirty ||= this.state.dirtyBytes > 0
  }

  /** Call it between steps. */
  cut(): Cut {
    const { results } = this
    this.#executor.results = new Results(this.#host.onOutput)
    this.dirty = false
    const inputs = { ...this.#progress.inputs }
    for (const feed of this.feeds) {
      inputs[feed.topic] = { topicId: feed.topicId, offset: feed.offset }
      results.tally.add(countName('read', feed.topic), feed.read)
      feed.read = 0
    }
    results.outputs.countInto(results.tally)
    const counts = { ...this.#progress.counts }
    for (const [name, count] of results.tally.counts) counts[name] = (counts[name] ?? 0) + count
    this.#progress = { inputs, streamTime: this.schedule.streamTime, periodic: this.schedule.periodic, counts }
    return { progress: this.#progress, state: this.state.cut(Math.floor(this.#host.clock.now())), results }
  }

  close(): void {
    if (!this.closed) for (const feed of this.feeds) feed.close()
    this.closed = true
  }

  /** A feed's failure stops the task only once the good records before it are in a checkpoint. */
  get #inputError(): Error | undefined {
    if (this.dirty || this.#unread.length > 0) return undefined
    return this.feeds.find(({ error, buffered }) => error && !buffered)?.error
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

  async #obey(now: number): Promise<void> {
    this.dirty = true
    for (const { id, step, punctuator, key } of this.#commands.splice(0)) {
      const call = this.#wiring.processors.get(step)?.keyed(punctuator, key, now, now)
      if (!call || this.paused) return
      await this.#executor.run([punctuationUnit({ step, punctuator, key }, call)], now)
      this.results.commands.push(id)
    }
  }

  async #fire(time: number): Promise<void> {
    this.dirty = true
    const units = this.schedule.takeDue(time, this.#deadlinePace.limit)
    this.#deadlinePace.record(units.length, await this.#executor.run(units, this.#begin(time)))
  }

  async #process(time: number): Promise<void> {
    this.dirty = true
    const now = this.#begin(time)
    const units: Unit[] = []
    for (let bytes = 0; units.length < this.#unread.length && bytes < STEP_OUTPUT_BYTES; ) {
      const unit = this.#wiring.begin(this.#unread[units.length])
      units.push(unit)
      bytes += unit.emittedBytes
    }
    this.#unread = this.#unread.slice(units.length)
    const beginMs = this.#host.clock.now() - time
    const learnt = countVotes(this.#wiring.votes)
    if (learnt) await this.#host.learnPartitioner(this.#stagePlan, learnt)
    // A topic that has gained partitions shows first as misplaced keys, and those records are not at fault.
    if (units.some(isMisplaced)) await this.#host.checkInputs(this.#stagePlan)
    const { busyMs, waitedMs } = await this.#executor.run(units, now)
    this.#recordPace.record(units.length, { busyMs: beginMs + busyMs, waitedMs })
  }
}

function isMisplaced({ failure }: Unit): boolean {
  return failure?.error instanceof RecordError && failure.error.code === MISPLACED_KEY
}
