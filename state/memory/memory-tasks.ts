import { FencedError } from '../../core/errors.ts'
import type { Claim, ClaimedTask, OutboxBatch, Owner, TaskCheckpoint, TaskRow } from '../backend.ts'
import type { TaskId } from '../task-id.ts'
import { taskName } from '../task-id.ts'

interface StoredTask extends ClaimedTask {
  readonly token: string | undefined
}

/** The task rows and their outboxes. */
export class MemoryTasks {
  #tasks = new Map<string, StoredTask>()

  claim({ stage, partition }: TaskId, { token, transactionalId }: Owner): ClaimedTask {
    const key = taskName({ stage, partition })
    const { checkpoint = 0, progress, transactionalId: previous, outbox = [] } = this.#tasks.get(key) ?? {}
    this.#tasks.set(key, { stage, partition, checkpoint, progress, transactionalId, outbox, token })
    return { stage, partition, checkpoint, progress, transactionalId: previous, outbox: outbox.map(copyBatch) }
  }

  /** All or nothing. */
  advance(checkpoints: readonly TaskCheckpoint[]): void {
    const advanced = checkpoints.map(({ claim, progress, outbox }): StoredTask => {
      const task = this.#held(claim)
      if (task) return { ...task, checkpoint: task.checkpoint + 1, progress, outbox: outbox.map(copyBatch) }
      throw new FencedError(
        'STALE_CLAIM',
        `Task ${taskName(claim)} has another owner or checkpoint than this instance knows, so nothing was written.`,
      )
    })
    for (const task of advanced) this.#tasks.set(taskName(task), task)
  }

  outboxOf(task: TaskId): OutboxBatch[] {
    return this.#tasks.get(taskName(task))?.outbox.map(copyBatch) ?? []
  }

  clearOutbox(claim: Claim): void {
    const task = this.#held(claim)
    if (task) this.#tasks.set(taskName(claim), { ...task, outbox: [] })
  }

  release(claim: Claim): void {
    const task = this.#held(claim)
    if (task) this.#tasks.set(taskName(claim), { ...task, outbox: [], token: undefined, transactionalId: undefined })
  }

  list(): TaskRow[] {
    return [...this.#tasks.values()].map(({ token: _token, outbox: _outbox, ...row }) => row)
  }

  clone(): MemoryTasks {
    const copy = new MemoryTasks()
    copy.#tasks = new Map(this.#tasks)
    return copy
  }

  #held(claim: Claim): StoredTask | undefined {
    const task = this.#tasks.get(taskName(claim))
    return task?.token === claim.token && task.checkpoint === claim.checkpoint ? task : undefined
  }
}

/** A publisher rewrites a batch's header in place, which must not reach what is stored. */
function copyBatch({ topic, partition, batch }: OutboxBatch): OutboxBatch {
  return { topic, partition, batch: Buffer.from(batch) }
}
