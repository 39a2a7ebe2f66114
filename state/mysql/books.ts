import type { Books, Measure } from '../backend.ts'
import type { Connection } from './connection.ts'
import { PRUNED_LETTERS } from './dead-letter-writes.ts'
import type { MysqlTasks } from './mysql-tasks.ts'
import { literal } from './sql.ts'
import type { StoreIds } from './store-ids.ts'
import { DDL_TIMEOUT_MS } from './timings.ts'

/** Reads one snapshot, so checkpoints may go on meanwhile. */
export async function readBooks(
  connection: Connection,
  app: string,
  tasks: MysqlTasks,
  ids: StoreIds,
  measures: readonly Measure[],
): Promise<Books> {
  await connection.run([
    'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ',
    'START TRANSACTION WITH CONSISTENT SNAPSHOT',
  ])
  const rows = await tasks.list(connection)
  const sums = measures.map(({ store, field }) => {
    const each = field ? `IF(JSON_VALID(value), JSON_EXTRACT(value, _utf8mb4 ${literal(`$."${field}"`)}), 0)` : '1'
    return `SELECT SUM(${each}) FROM millrace_rows WHERE store_id = ${ids.of(store)}`
  })
  const results = await connection.run(
    [
      `SELECT COUNT(*) FROM millrace_dead_letters WHERE app = ${literal(app)}`,
      `SELECT value FROM millrace_settings WHERE (app, name) = (${literal(app)}, ${literal(PRUNED_LETTERS)})`,
      ...sums,
    ],
    DDL_TIMEOUT_MS,
  )
  await connection.run(['COMMIT'])
  const [stored, pruned, ...measured] = results.map((result) => Number((result as unknown[][])[0]?.[0] ?? 0))
  return { tasks: rows, measured, deadLetters: stored + pruned }
}
