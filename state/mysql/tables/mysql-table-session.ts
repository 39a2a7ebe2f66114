import { TableError } from '../../../core/errors.ts'
import { rowHash } from '../../../core/table-row.ts'
import type { TableSession } from '../../table-session.ts'
import type { Connection } from '../connection.ts'
import { resolveAs, updateLetters } from '../dead-letter-writes.ts'
import { forList, literal } from '../sql.ts'
import { LOCK_WAIT_S } from '../timings.ts'
import { TABLE_RACE } from './table-errors.ts'
import { TableWriter } from './table-writer.ts'

/** The least that MySQL allows. Every task of the instance waits this long before those at the lock are set aside. */
const TABLE_LOCK_WAIT_S = 1
const ATTEMPTS = 3
const WITH_ROWS = 'SELECT id FROM millrace_dead_letters FORCE INDEX (by_row) WHERE row_hash'

function waitForLocks(seconds: number): string {
  return `SET SESSION lock_wait_timeout = ${seconds}, innodb_lock_wait_timeout = ${seconds}`
}

/** Call it in a transaction. If it throws, the connection must be destroyed. */
export async function withTables<T>(connection: Connection, work: (session: TableSession) => Promise<T>): Promise<T> {
  const [, letters] = await connection.run([waitForLocks(TABLE_LOCK_WAIT_S), `${WITH_ROWS} IS NOT NULL LIMIT 1`])
  const result = await work({
    async write(table, rows) {
      const writer = new TableWriter(connection, table)
      await writer.write(rows)
      return writer
    },
    async supersede(table, rows) {
      if ((letters as unknown[]).length === 0) return
      const hashes = rows.map((row) => literal(rowHash(table, row)))
      const ids = await connection.select<[number]>(...forList(hashes, (list) => `${WITH_ROWS} IN (${list})`))
      await connection.run(updateLetters(ids.flat(), resolveAs('superseded'), 'row_hash IS NOT NULL'))
    },
  })
  await connection.run([waitForLocks(LOCK_WAIT_S)])
  return result
}

export async function despiteRaces(transaction: () => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await transaction()
    } catch (error) {
      if (!(error instanceof TableError && error.code === TABLE_RACE) || attempt === ATTEMPTS) throw error
    }
  }
}
