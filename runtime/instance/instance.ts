import { within } from '../../core/clock.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import { taskName } from '../../state/task-id.ts'
import type { StagePlan } from '../plan.ts'
import { refreshPlan } from '../setup/refresh-plan.ts'
import { pinSetting } from '../setup/settings.ts'
import { layoutProblem, partitionerSetting } from '../setup/stage-layout.ts'
import type { TaskHost } from '../task/task.ts'
import { Traffic } from '../task/traffic.ts'
import type { Member, Membership, TopicPartition } from '../transport.ts'
import { assign } from './assigner.ts'
import { Budget } from './budget.ts'
import { Checkpointer } from './checkpointer.ts'
import { FlowControl } from './flow-control.ts'
import type { Host } from './host.ts'
import { CHECKPOINTING, Problems } from './problems.ts'
import { Publishing } from './publishing.ts'
import type { Seat, WorkingSeat } from './seat.ts'
import { Seats } from './seats.ts'
import { Waker } from './waker.ts'
import { Worker } from './worker.ts'

const PROBATION_MS = 1000

interface Assignment {
  readonly membership: Membership
  readonly partitions: readonly TopicPartition[]
}

/** One member of the group. A single loop alternates the checkpointer and the worker, so a cut never meets a step. */
export class Instance {
  readonly host: Host
  readonly seats: Seats
  readonly problems: Problems
  readonly flow: FlowControl
  readonly traffic: Traffic
  /** Resolves after `kill`. It rejects only on a defect. */
  readonly running: Promise<void>
  readonly #waker: Waker
  readonly #member: Member
  readonly #checkpointer: Checkpointer
  readonly #worker: Worker
  #assignment: Assignment | undefined
  /** Those who wait for the tasks to be given up. */
  readonly #drains = new Set<() => void>()
  /** When it last gave its tasks up, until it is given tasks again. At first, long ago. */
  #outSince: number | undefined = Number.NEGATIVE_INFINITY
  /** How long the drain in progress waits for calls in flight. */
  #awaitCallsUntil = 0
  #stopping = false
  #killed = false

  constructor(host: Host) {
    const { plan, transport, tuning } = host
    this.host = host
    this.seats = new Seats(plan)
    this.problems = new Problems(host)
    this.#waker = new Waker(host.clock)
    this.#member = transport.join({
      group: plan.app,
      topics: [...plan.stages.values()].flatMap(({ inputs }) => inputs.map(({ topic }) => topic.name)),
      sessionTimeoutMs: tuning.sessionTimeoutMs,
      beforeJoin: async () => {
        await this.#drain(tuning.sessionTimeoutMs / 2)
        return Buffer.from(JSON.stringify(this.seats.offers()))
      },
      assign: (members) => assign(new Map([...members].map(([id, data]) => [id, JSON.parse(String(data))]))),
      joined: (membership, partitions) => {
        this.#assignment = { membership, partitions }
        this.wake()
      },
    })

    const budget = new Budget(tuning.memoryBytes)
    this.traffic = new Traffic(plan, () => host.newId())
    this.flow = new FlowControl(host, budget)
    const taskHost: Host & TaskHost = {
      ...host,
      gates: this.flow.gates,
      traffic: this.traffic,
      wake: () => this.wake(),
      fetched: budget.forFetching(transport.reader),
      learnPartitioner: (stagePlan, partitioner) => this.#learnPartitioner(stagePlan, partitioner),
      checkInputs: (stagePlan) => this.#checkInputs(stagePlan),
    }
    const parts = { host: taskHost, budget, problems: this.problems, halt: this.#halt.bind(this) }
    this.#checkpointer = new Checkpointer({
      ...parts,
      seats: this.seats,
      member: this.#member,
      publishing: new Publishing(host),
    })
    this.#worker = new Worker(parts)
    this.running = this.#loop()
  }

  /** It is in the group, or has been out of it for no longer than a rebalance may take. */
  get joined(): boolean {
    const { clock, tuning } = this.host
    return this.#outSince === undefined || clock.now() - this.#outSince < 2 * tuning.sessionTimeoutMs
  }

  wake(): void {
    this.#waker.wake()
  }

  /** Asks Kafka for the topics as they are now, and acts on new partitions. */
  async refresh(): Promise<void> {
    if (await refreshPlan(this.host.transport, this.host.plan)) this.#member.rejoin()
    for (const seat of this.seats.working) {
      const problem = layoutProblem(seat.stagePlan)
      if (problem) this.#halt(seat, problem)
    }
    this.wake()
  }

  /** Checkpoints, gives the tasks up and leaves the group. Returns false if it could not; nothing is lost then. */
  async stop(timeoutMs: number): Promise<boolean> {
    const { clock } = this.host
    const deadline = clock.now() + timeoutMs
    this.#stopping = true
    const drained = await this.#drain(timeoutMs)
    this.kill()
    return (await within(clock, deadline - clock.now(), this.leave())) && drained
  }

  /** Stops at once, as a crash would. Calls in flight go on until the transport and the backend are closed. */
  kill(): void {
    this.#killed = true
    this.flow.close()
    this.wake()
  }

  leave(): Promise<void> {
    return this.#member.leave().catch((error) => this.problems.failed('leaving the group', error))
  }

  async #loop(): Promise<void> {
    const { clock } = this.host
    try {
      while (!this.#killed) {
        const next = this.#advance(clock.now())
        if (typeof next === 'number') await this.#waker.sleepUntil(next)
        else {
          await next
          await clock.breathe()
        }
      }
    } finally {
      this.#waker.cancelAlarm()
      this.#killed = true
      this.#endDrains()
      for (const seat of this.seats.all) seat.discard()
      this.flow.close()
    }
  }

  /** Returns the steps that it started, or when to look again. */
  #advance(now: number): Promise<unknown> | number {
    if (this.#checkpointer.cutting) return Infinity
    if (this.#assignment && !this.#checkpointer.busy && !this.#stopping) this.#accept(this.#assignment)
    const { working } = this.seats
    const steerAt = this.flow.steer(now, this.seats.all, working, this.#drains.size > 0)
    if (this.#drains.size > 0) {
      const calls = now < this.#awaitCallsUntil && this.#worker.finishCalls(working)
      if (calls) return calls === true ? this.#awaitCallsUntil : calls
      if (this.#checkpointer.drain(working)) this.#endDrains()
      return Infinity
    }
    const tickAt = Math.min(steerAt, this.#clearStops(now, working), this.#checkpointer.tick(now, working))
    if (this.#checkpointer.cutting) return Infinity
    const round = this.#worker.round(now, this.seats.working)
    return typeof round === 'number' ? Math.min(tickAt, round) : round
  }

  /** A task that was stopped counts as recovered once it has run for a while. Returns when to look again. */
  #clearStops(now: number, working: readonly WorkingSeat[]): number {
    let next = Infinity
    for (const seat of working) {
      if (!seat.stop) continue
      const at = seat.openedAt + PROBATION_MS
      if (at > now) next = Math.min(next, at)
      else {
        seat.stop = undefined
        if (!seat.task.problem) this.problems.passed(seat.activity)
      }
    }
    return next
  }

  #accept({ membership, partitions }: Assignment): void {
    const { logger, observer } = this.host
    this.#assignment = undefined
    for (const seat of this.seats.assign(membership, partitions)) this.problems.forget(seat.activity)
    this.problems.forget(CHECKPOINTING)
    this.#outSince = undefined
    observer.rebalanced()
    logger.info(
      { generation: membership.generation, tasks: this.seats.all.map(({ id }) => taskName(id)) },
      'Tasks assigned',
    )
  }

  /** Returns whether every task was checkpointed and released in time. */
  async #drain(timeoutMs: number): Promise<boolean> {
    const { promise: drained, resolve } = Promise.withResolvers<void>()
    const held = this.seats.all.filter(({ task }) => task)
    this.#assignment = undefined
    this.#outSince ??= this.host.clock.now()
    if (this.#drains.size === 0) this.#awaitCallsUntil = this.host.clock.now() + timeoutMs / 2
    this.#drains.add(resolve)
    this.wake()
    if (!this.#killed) await within(this.host.clock, timeoutMs, drained)
    this.#drains.delete(resolve)
    if (this.#drains.size === 0) this.seats.membership = undefined
    return held.every(({ released }) => released)
  }

  #endDrains(): void {
    this.seats.membership = undefined
    for (const resolve of this.#drains) resolve()
  }

  #halt(seat: Seat, error: Error): void {
    seat.halt(error, this.host.clock.now())
    this.problems.failed(seat.activity, error, true)
  }

  async #learnPartitioner({ stage, placement }: StagePlan, partitioner: Partitioner): Promise<void> {
    placement.partitioner = await pinSetting(this.host.backend, partitionerSetting(stage.name), partitioner)
  }

  async #checkInputs(stagePlan: StagePlan): Promise<void> {
    await this.refresh()
    const problem = layoutProblem(stagePlan)
    if (problem) throw problem
  }
}
