import type { TaskCheckpoint } from '../backend.ts'
import type { TaskId } from '../task-id.ts'
import type { Connection } from './connection.ts'
import { paced, ROWS_AT_ONCE } from './paced.ts'
import type { Pool } from './pool.ts'
import { deleteByKey, forList, insert, literal, tuple } from './sql.ts'

export function encodeHistory(app: string, checkpoints: readonly TaskCheckpoint[]): string[] {
  const rows = checkpoints.flatMap(({ claim: { stage, partition }, history }) =>
    history ? tuple(app, stage, partition, history.time, history.progress, history.expiresAt) : [],
  )
  return insert('millrace_history', 'app, stage, part, time, progress, expires_at', rows, ['progress'])
}

export async function readHistory(
  pool: Pool,
  app: string,
  tasks: readonly TaskId[],
  time: number,
): Promise<(string | undefined)[]> {
  const queries = tasks.map(
    ({ stage, partition }) => `SELECT progress FROM millrace_history
      WHERE (app, stage, part) = ${tuple(app, stage, partition)} AND time >= ${literal(time)} ORDER BY time LIMIT 1`,
  )
  return (await pool.run(queries)).map((rows) => (rows as [Buffer][])[0]?.[0].toString())
}

export function removeExpiredHistory(connection: Connection, app: string, now: number): Promise<void> {
  return paced(async () => {
    const rows = await connection.select<[Buffer, number, number]>(
      `SELECT stage, part, time FROM millrace_history FORCE INDEX (by_expiry)
      WHERE app = ${literal(app)} AND expires_at <= ${literal(now)} LIMIT ${ROWS_AT_ONCE}`,
    )
    const keys = rows.map((key) => tuple(app, ...key))
    await connection.run(
      forList(keys, (list) => deleteByKey('millrace_history', `(app, stage, part, time) IN (${list})`)),
    )
    return rows.length === ROWS_AT_ONCE
  })
}
