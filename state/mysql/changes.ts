import type { RecordedChange } from '../backend.ts'
import type { Pool } from './pool.ts'
import { insert, limitTo, literal, tuple } from './sql.ts'

const COLUMNS = 'made_at, made_by, command, detail'

export async function recordChange(
  pool: Pool,
  app: string,
  { at, by, command, detail }: RecordedChange,
): Promise<void> {
  await pool.run(insert('millrace_changes', `app, ${COLUMNS}`, [tuple(app, at, by, command, detail)]))
}

export async function readChanges(pool: Pool, app: string, limit: number): Promise<RecordedChange[]> {
  const rows = await pool.select<[number, Buffer, Buffer, Buffer]>(
    `SELECT ${COLUMNS} FROM millrace_changes FORCE INDEX (by_app) WHERE app = ${literal(app)}
    ORDER BY id DESC ${limitTo(limit)}`,
  )
  return rows.map(([at, by, command, detail]) => ({
    at,
    by: String(by),
    command: String(command),
    detail: String(detail),
  }))
}
