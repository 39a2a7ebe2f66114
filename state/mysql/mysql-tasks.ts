import type { ResultSetHeader } from 'mysql2'
import { compareUtf8 } from '../../core/bytes.ts'
import { FencedError } from '../../core/errors.ts'
import type { Claim, ClaimedTask, OutboxBatch, Owner, TaskCheckpoint, TaskRow } from '../backend.ts'
import type { TaskId } from '../task-id.ts'
import { taskName } from '../task-id.ts'
import type { Connection } from './connection.ts'
import type { Pool } from './pool.ts'
import { insertBlobs, type Statement } from './round-trips.ts'
import { deleteByKey, forList, insert, literal, tuple } from './sql.ts'

type TaskColumns = [stage: Buffer, part: number, checkpoint: number, progress: Buffer | null, owner: Buffer | null]
type OutboxColumns = [stage: Buffer, part: number, position: number, topic: Buffer, topicPart: number, batch: Buffer]

const TASKS = 'millrace_tasks FORCE INDEX (PRIMARY)'
const SELECT_TASKS = `SELECT stage, part, checkpoint, progress, transactional_id FROM ${TASKS}`
/** Each row tries the branches of a CASE in turn, so a long one is slow. */
const TASKS_PER_UPDATE = 32

/**
 * The task rows and their outboxes. Every transaction begins by locking its task rows in key order. All else that it
 * writes belongs to those tasks, so instances cannot deadlock.
 */
export class MysqlTasks {
  readonly #pool: Pool
  readonly #app: string
  readonly #ofApp: string

  constructor(pool: Pool, app: string) {
    this.#pool = pool
    this.#app = app
    this.#ofApp = `app = ${literal(app)}`
  }

  async claim(tasks: readonly TaskId[], { token, transactionalId }: Owner): Promise<ClaimedTask[]> {
    if (tasks.length === 0) return []
    const keys = this.#keys(tasks)
    const lock = ['BEGIN', ...insert('millrace_tasks', 'app, stage, part', keys, ['part'])]
    const readTasks = forList(keys, (list) => `${SELECT_TASKS} WHERE (app, stage, part) IN (${list})`)
    const readOutboxes = forList(keys, selectOutboxes)
    const take = forList(
      keys,
      (list) => `UPDATE ${TASKS} SET token = ${literal(token)}, transactional_id = ${literal(transactionalId)}
        WHERE (app, stage, part) IN (${list})`,
    )
    const results = (await this.#pool.run([...lock, ...readTasks, ...readOutboxes, ...take, 'COMMIT'])).slice(
      lock.length,
    )
    const rows = (results.splice(0, readTasks.length).flat() as TaskColumns[]).map(toTaskRow)
    const batches = results.splice(0, readOutboxes.length).flat() as OutboxColumns[]
    const outboxes = Map.groupBy(batches, ([stage, partition]) => taskName({ stage: stage.toString(), partition }))
    const byName = new Map(rows.map((row) => [taskName(row), row]))
    return tasks.map(taskName).map((name) => ({
      ...(byName.get(name) as TaskRow),
      outbox: toOutbox(outboxes.get(name) ?? []),
    }))
  }

  /**
   * One round trip checks the claims. The next carries what `encode` makes, the outboxes and the COMMIT, unless they are
   * large. `revise` runs between the two.
   */
  async commit(
    checkpoints: readonly TaskCheckpoint[],
    encode: (checkpoints: readonly TaskCheckpoint[]) => Statement[],
    revise?: (connection: Connection) => Promise<readonly TaskCheckpoint[]>,
  ): Promise<void> {
    const finish = (final: readonly TaskCheckpoint[]): Statement[] => [
      ...encode(final),
      ...this.#replaceOutboxes(final),
      'COMMIT',
    ]
    const advance = ['BEGIN', ...this.#setProgress(checkpoints, 'checkpoint + 1')]
    const rest = revise ? [] : finish(checkpoints)
    await this.#pool.use(async (connection) => {
      const results = (await connection.run(advance)) as ResultSetHeader[]
      if (results.reduce((sum, { affectedRows }) => sum + affectedRows, 0) !== checkpoints.length) {
        throw new FencedError(
          'STALE_CLAIM',
          `One of the tasks ${checkpoints.map(({ claim }) => taskName(claim)).join(', ')} has another owner or ` +
            'checkpoint than this instance knows, so nothing was written.',
        )
      }
      const revised = await revise?.(connection)
      await connection.run(
        revised ? [...this.#setProgress(revised.map(advanced), 'checkpoint'), ...finish(revised)] : rest,
      )
    })
  }

  clearOutboxes(claims: readonly Claim[]): Promise<void> {
    return this.#clear(claims, [])
  }

  release(claims: readonly Claim[]): Promise<void> {
    const forget = (held: string): string => `UPDATE ${TASKS} SET token = NULL, transactional_id = NULL WHERE ${held}`
    return this.#clear(claims, this.#forHeld(claims, forget))
  }

  async list(from: Pick<Connection, 'select'> = this.#pool): Promise<TaskRow[]> {
    const rows = await from.select<TaskColumns>(`${SELECT_TASKS} WHERE ${this.#ofApp} ORDER BY stage, part`)
    return rows.map(toTaskRow)
  }

  async readOutbox(task: TaskId): Promise<OutboxBatch[]> {
    return toOutbox(await this.#pool.select<OutboxColumns>(...forList(this.#keys([task]), selectOutboxes)))
  }

  #setProgress(checkpoints: readonly TaskCheckpoint[], number: string): string[] {
    const sorted = checkpoints.toSorted((a, b) => compareTasks(a.claim, b.claim))
    const updates: string[] = []
    for (let at = 0; at < sorted.length; at += TASKS_PER_UPDATE) {
      const some = sorted.slice(at, at + TASKS_PER_UPDATE)
      const branches = some.map(
        ({ claim, progress }) =>
          `WHEN part = ${literal(claim.partition)} AND stage = ${literal(claim.stage)} THEN ${literal(progress)}`,
      )
      const set = `checkpoint = ${number}, progress = CASE ${branches.join(' ')} END`
      const claims = some.map(({ claim }) => claim)
      updates.push(...this.#forHeld(claims, (held) => `UPDATE ${TASKS} SET ${set} WHERE ${held}`))
    }
    return updates
  }

  #replaceOutboxes(checkpoints: readonly TaskCheckpoint[]): Statement[] {
    const keys = this.#keys(checkpoints.map(({ claim }) => claim))
    const rows = checkpoints.flatMap(({ claim, outbox }) =>
      outbox.map(({ topic, partition, batch }, position) => [
        this.#app,
        claim.stage,
        claim.partition,
        position,
        topic,
        partition,
        batch,
      ]),
    )
    return [
      ...forList(keys, (list) => deleteByKey('millrace_outbox', `(app, stage, part) IN (${list})`)),
      ...insertBlobs('millrace_outbox', 'app, stage, part, position, topic, topic_part, batch', rows),
    ]
  }

  async #clear(claims: readonly Claim[], then: readonly string[]): Promise<void> {
    if (claims.length === 0) return
    await this.#pool.run([
      'BEGIN',
      // Selecting only key columns would let the server scan the index, and wait for other instances' rows.
      ...forList(
        this.#keys(claims),
        (list) => `SELECT token FROM ${TASKS} WHERE (app, stage, part) IN (${list}) FOR UPDATE`,
      ),
      ...this.#forHeld(
        claims,
        (held) => `DELETE millrace_outbox FROM ${TASKS}
          STRAIGHT_JOIN millrace_outbox FORCE INDEX (PRIMARY) USING (app, stage, part) WHERE ${held}`,
      ),
      ...then,
      'COMMIT',
    ])
  }

  /** Statements that between them pick the task rows whose claim holds. */
  #forHeld(claims: readonly Claim[], statement: (condition: string) => string): string[] {
    const rows = claims.map(({ stage, partition, token, checkpoint }) =>
      tuple(this.#app, stage, partition, token, checkpoint),
    )
    return forList(rows, (list) => statement(`(app, stage, part, token, checkpoint) IN (${list})`))
  }

  #keys(tasks: readonly TaskId[]): string[] {
    return tasks.toSorted(compareTasks).map(({ stage, partition }) => tuple(this.#app, stage, partition))
  }
}

function selectOutboxes(keys: string): string {
  return `SELECT stage, part, position, topic, topic_part, batch FROM millrace_outbox FORCE INDEX (PRIMARY)
    WHERE (app, stage, part) IN (${keys})`
}

function toOutbox(rows: readonly OutboxColumns[]): OutboxBatch[] {
  return rows
    .toSorted((a, b) => a[2] - b[2])
    .map(([, , , topic, partition, batch]) => ({ topic: String(topic), partition, batch }))
}

function advanced(checkpoint: TaskCheckpoint): TaskCheckpoint {
  return { ...checkpoint, claim: { ...checkpoint.claim, checkpoint: checkpoint.claim.checkpoint + 1 } }
}

function compareTasks(a: TaskId, b: TaskId): number {
  return a.stage === b.stage ? a.partition - b.partition : compareUtf8(a.stage, b.stage)
}

function toTaskRow([stage, partition, checkpoint, progress, transactionalId]: TaskColumns): TaskRow {
  return {
    stage: stage.toString(),
    partition,
    checkpoint,
    progress: progress?.toString(),
    transactionalId: transactionalId?.toString(),
  }
}
