import type { ResultSetHeader } from 'mysql2'
import { UNRESOLVED } from '../dead-letter.ts'
import { BlocksTable } from './blocks-table.ts'
import type { Connection } from './connection.ts'
import { resolveAs } from './dead-letter-writes.ts'
import { literal, tuple } from './sql.ts'

const STORE_TABLES = ['rows', 'deadlines', 'runs', 'pages', 'pending']
const ROWS_PER_TRANSACTION = 10_000

function deletesOf(storeId: number): string[] {
  return STORE_TABLES.map((table) => `DELETE FROM millrace_${table} WHERE store_id = ${storeId}`)
}

async function inPieces(connection: Connection, changes: readonly string[]): Promise<void> {
  for (const change of changes) {
    for (let changed = ROWS_PER_TRANSACTION; changed === ROWS_PER_TRANSACTION; ) {
      const [result] = await connection.run([`${change} LIMIT ${ROWS_PER_TRANSACTION}`])
      changed = (result as ResultSetHeader).affectedRows
    }
  }
}

/** The name goes last, so that what an interruption leaves can still be found. */
export async function dropStore(connection: Connection, storeId: number): Promise<void> {
  await inPieces(connection, deletesOf(storeId))
  await new BlocksTable(connection, storeId).remove()
  await connection.run([`DELETE FROM millrace_stores WHERE id = ${storeId}`])
}

export async function clearState(connection: Connection, app: string, storeIds: readonly number[]): Promise<void> {
  const ofApp = `app = ${literal(app)}`
  await inPieces(connection, [
    ...storeIds.flatMap(deletesOf),
    `DELETE FROM millrace_commands WHERE ${ofApp}`,
    `DELETE FROM millrace_history WHERE ${ofApp}`,
    `UPDATE millrace_dead_letters SET ${resolveAs('discarded')}
      WHERE ${ofApp} AND state IN ${tuple(...UNRESOLVED, 'parked')}`,
  ])
  for (const id of storeIds) {
    const blocks = new BlocksTable(connection, id)
    if (await blocks.readEnds()) await blocks.empty()
  }
}
