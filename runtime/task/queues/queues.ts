import type { Dependency } from '../../../processors/async/dependency.ts'
import type { QueuedRecord } from '../../../state/queue/chunk.ts'
import type { QueueCache } from '../../../state/queue/queue-cache.ts'
import { type QueueStep, reachableFrom } from '../../../topology/step.ts'
import type { Gate } from '../../calls/gate.ts'
import type { StagePlan } from '../../plan.ts'
import { Caller } from './caller.ts'
import { Follower } from './follower.ts'
import { oldestOf, type QueueStation, type QueueTask } from './queue-station.ts'

/** A task's `mapAsync` and `after` steps. */
export class Queues {
  /** Each after those that feed it. */
  readonly #stations = new Map<QueueStep, QueueStation>()
  readonly #callers: Caller[] = []
  readonly #followers: Follower[] = []

  constructor(
    task: QueueTask,
    { stage, rank }: StagePlan,
    caches: ReadonlyMap<string, QueueCache>,
    gates: ReadonlyMap<Dependency, Gate>,
  ) {
    const reaching = (name: string): QueueStation[] =>
      [...this.#stations.values()].filter(({ step }) => reachableFrom(step).some((other) => other.name === name))
    for (const step of stage.queues) {
      const queue = caches.get(step.name) as QueueCache
      const station =
        step.kind === 'mapAsync'
          ? new Caller(task, step, queue, gates.get(step.via) as Gate, rank)
          : Object.assign(new Follower(task, step, queue), { leaders: reaching(step.leader) })
      if (station instanceof Caller) this.#callers.push(station)
      else this.#followers.push(station)
      station.earlier = reaching(step.name)
      for (const earlier of station.earlier) earlier.later = [...earlier.later, station]
      this.#stations.set(step, station)
    }
  }

  /** How many more records the task may read. */
  get room(): number {
    return this.#callers.reduce((least, { room }) => Math.min(least, room), Infinity)
  }

  get dueAt(): number {
    let earliest = Infinity
    for (const { dueAt } of this.#stations.values()) earliest = Math.min(earliest, dueAt)
    return earliest
  }

  /** When a gap will need a barrier. */
  get heldAt(): number {
    return this.#followers.reduce((earliest, { heldAt }) => Math.min(earliest, heldAt), Infinity)
  }

  get calling(): boolean {
    return this.#callers.some(({ inFlight }) => inFlight > 0)
  }

  get hasOutcomes(): boolean {
    return this.#callers.some(({ hasOutcomes }) => hasOutcomes)
  }

  get needsCheckpoint(): boolean {
    return this.#callers.some(({ needsCheckpoint }) => needsCheckpoint)
  }

  /** `ticketBytes` is for all the task's calls. Nothing times out while it is `shed`, or waits for input that is not being read. */
  steer(admitted: boolean, shed: boolean, ticketBytes: number, now: number): void {
    for (const caller of this.#callers) {
      caller.admitted = admitted && !shed
      caller.ticketBytes = ticketBytes / this.#callers.length
    }
    for (const follower of this.#followers) {
      const stuck = !admitted || (this.room <= 0 && !oldestOf(follower.leaders))
      follower.resumedAt = shed ? undefined : stuck ? now : (follower.resumedAt ?? now)
    }
  }

  accept(step: QueueStep, record: QueuedRecord, now: number): void {
    this.#stations.get(step)?.accept(record, now)
  }

  async work(now: number): Promise<void> {
    for (const station of this.#stations.values()) if (station.dueAt <= now) await station.work(now)
  }

  cut(): void {
    for (const caller of this.#callers) caller.cut()
  }

  acknowledge(): void {
    for (const caller of this.#callers) caller.acknowledge()
  }

  close(): void {
    for (const caller of this.#callers) caller.close()
  }
}
