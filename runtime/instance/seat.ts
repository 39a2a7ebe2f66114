import type { Claim, Command } from '../../state/backend.ts'
import { type TaskId, taskName } from '../../state/task-id.ts'
import type { StagePlan } from '../plan.ts'
import type { Progress } from '../task/progress.ts'
import type { Task } from '../task/task.ts'
import type { Membership } from '../transport.ts'

const FIRST_RETRY_MS = 1000
const LONGEST_RETRY_MS = 10_000

/** A task that the group has assigned to this instance, and how far taking it over has got. */
export class Seat {
  readonly id: TaskId
  readonly stagePlan: StagePlan
  /** It outlives rebalances and Kafka failures, and is used again if nobody has checkpointed meanwhile. */
  task: Task | undefined
  claim: Claim | undefined
  /** The generation under which the marker was read, while every checkpoint since is known to be published. */
  verifiedIn: Membership | undefined
  /** All its work was checkpointed and published before it was given up. */
  released = false
  /** As of the last checkpoint. */
  inputs: Progress['inputs'] = {}
  /** When the outbox that MySQL still holds was published. */
  publishedAt: number | undefined
  /** When the outbox that is still to be published was stored. */
  unpublishedAt: number | undefined
  /** The ids of the orders to reopen that its last takeover saw. */
  reopenedFor: readonly number[] = []
  /** Why the task cannot go on. It is tried again from time to time. */
  stop: Error | undefined
  /** Its task's last step ended with a problem. */
  reported = false
  retryAt = 0
  openedAt = 0
  /** The checkpoint at which a load last found state missing. */
  movedAt: number | undefined
  #haltedAt: number | undefined
  #retryMs = FIRST_RETRY_MS

  constructor(stagePlan: StagePlan, partition: number) {
    this.id = { stage: stagePlan.stage.name, partition }
    this.stagePlan = stagePlan
  }

  /** Its name among the instance's problems. */
  get activity(): string {
    return `task ${taskName(this.id)}`
  }

  /** Forgets all that is not in MySQL. */
  discard(): void {
    this.task?.close()
    this.task = undefined
    this.verifiedIn = undefined
  }

  /** An order to reopen is carried out by a takeover, so it reaches a task that has stopped too. */
  offer(commands: readonly Command[]): void {
    if (!commands.some(({ kind, id }) => kind === 'reopen' && !this.reopenedFor.includes(id))) return
    this.discard()
    this.retryAt = 0
  }

  published(hasOutbox: boolean, now: number): void {
    this.publishedAt = hasOutbox ? now : undefined
    this.unpublishedAt = undefined
  }

  halt(error: Error, now: number): void {
    this.discard()
    this.stop = error
    if (this.#haltedAt !== this.claim?.checkpoint) this.#retryMs = FIRST_RETRY_MS
    this.#haltedAt = this.claim?.checkpoint
    this.retryAt = now + this.#retryMs
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS)
  }
}

/** A seat whose task may process and checkpoint. */
export type WorkingSeat = Seat & { task: Task; claim: Claim }
