import { FencedError, UnavailableError } from '../../core/errors.ts'
import type { StagePlan } from '../plan.ts'
import type { Task, TaskHost } from '../task/task.ts'
import type { Budget } from './budget.ts'
import { setBarriers } from './catch-up.ts'
import { unsavedBytes } from './checkpointer.ts'
import type { Host } from './host.ts'
import { CHECKPOINTING, type Problems } from './problems.ts'
import type { Seat, WorkingSeat } from './seat.ts'

/** Tasks that step side by side, so that one's loads overlap another's processing. */
const ROUND = 4
const RETRY_MS = 250

export interface WorkerParts {
  readonly host: Host & TaskHost
  readonly budget: Budget
  readonly problems: Problems
  halt(seat: Seat, error: Error): void
}

/** Gives the tasks their turns. */
export class Worker {
  readonly #parts: WorkerParts
  /** When each stage may next look for barriers. Infinity while it is looking. */
  readonly #probeAt = new Map<StagePlan, number>()
  #turn = 0

  constructor(parts: WorkerParts) {
    this.#parts = parts
  }

  /** Steps the next few tasks that have work. If none has, returns when one will. */
  round(now: number, working: readonly WorkingSeat[]): Promise<unknown> | number {
    const { budget } = this.#parts
    const probeAt = this.#probe(now, working)
    if (unsavedBytes(working) >= budget.unsavedBytes) return probeAt
    const chosen: WorkingSeat[] = []
    for (let seen = 0; seen < working.length && chosen.length < ROUND; seen++) {
      this.#turn = (this.#turn + 1) % working.length
      if (working[this.#turn].task.hasWork(now)) chosen.push(working[this.#turn])
    }
    if (chosen.length === 0) return working.reduce((next, { task }) => Math.min(next, task.dueAt), probeAt)

    const cacheBytes = budget.cacheBytes(working.map(({ task }) => task))
    if (chosen.some(({ task }) => !task.crowded)) {
      for (const { task } of working) if (!task.dirty && task.cachedBytes > cacheBytes(task)) task.crowded = true
    }
    return Promise.all(chosen.map((seat) => this.#step(seat, seat.task, cacheBytes(seat.task))))
  }

  /** Steps the tasks that have the results of calls. If none has, returns whether any call is in flight. */
  finishCalls(working: readonly WorkingSeat[]): Promise<unknown> | boolean {
    const live = working.filter(({ task }) => !task.stalled)
    const ready = live.filter(({ task }) => task.queues.hasOutcomes)
    if (ready.length === 0) return live.some(({ task }) => task.queues.calling)
    const cacheBytes = this.#parts.budget.cacheBytes(working.map(({ task }) => task))
    return Promise.all(ready.map((seat) => this.#step(seat, seat.task, cacheBytes(seat.task), true)))
  }

  async #step(seat: Seat, task: Task, cacheBytes: number, draining = false): Promise<void> {
    const { host, problems, halt } = this.#parts
    try {
      const hadProblem = task.holds.full || seat.reported
      await task.step(cacheBytes, draining)
      if (task.closed) return
      seat.reported = task.problem !== undefined
      if (task.problem) problems.failed(seat.activity, task.problem)
      else if (hadProblem) problems.passed(seat.activity)
    } catch (error) {
      if (task.closed) return
      // State that has moved means another owner, unless it is missing again after a takeover that found none.
      const moved = error instanceof FencedError && seat.movedAt !== seat.claim?.checkpoint
      if (moved) seat.movedAt = seat.claim?.checkpoint
      else if (!(error instanceof UnavailableError)) return halt(seat, error as Error)
      // The takeover that follows clears the problem.
      problems.failed(CHECKPOINTING, error)
      seat.discard()
      seat.retryAt = host.clock.now() + RETRY_MS
    }
  }

  /** Starts a search for barriers in each stage that needs one. Returns when the next will be needed. */
  #probe(now: number, working: readonly WorkingSeat[]): number {
    let next = Infinity
    for (const { stagePlan, task } of working) {
      const at = Math.max(task.barrierAt, this.#probeAt.get(stagePlan) ?? 0)
      if (at > now) next = Math.min(next, at)
      else {
        const tasks = working.filter((seat) => seat.stagePlan === stagePlan).map((seat) => seat.task)
        void this.#findBarriers(
          stagePlan,
          tasks.filter(({ barrierAt }) => barrierAt < Infinity),
        )
      }
    }
    return next
  }

  async #findBarriers(stagePlan: StagePlan, tasks: readonly Task[]): Promise<void> {
    const { host } = this.#parts
    const { clock, tuning } = host
    const began = clock.now()
    this.#probeAt.set(stagePlan, Infinity)
    try {
      await setBarriers(host, stagePlan, tasks)
      this.#probeAt.set(stagePlan, began + tuning.probeMs)
    } catch {
      // The poll of Kafka reports the outage.
      this.#probeAt.set(stagePlan, clock.now() + RETRY_MS)
    }
    host.wake()
  }
}
