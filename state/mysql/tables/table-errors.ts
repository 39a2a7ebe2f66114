import { TableError } from '../../../core/errors.ts'
import type { SqlTable } from '../../../core/sql-table.ts'
import { ROWS_LOCKED } from '../../table-session.ts'
import type { ServerRefusal } from '../connection.ts'

/** The code of a `TableError` that another try at once may not meet. */
export const TABLE_RACE = 'TABLE_RACE'

const NULL_REFUSED = 1048
const LOCK_WAIT_TIMEOUT = 1205
const DEADLOCK = 1213
/** Bad data, broken constraints, and what triggers signal. */
const ROW_STATES = /^(01|22|23|45)/
/** Row too large, text outside the character set (three kinds), no partition, a trigger's signal, CHECK. */
const ROW_ERRORS = new Set([1118, 1267, 1366, 3988, 1526, 1644, 3819])
/** With IGNORE, the server leaves such a row out, and changes none: foreign keys, no partition, CHECK. */
export const SKIPPING_WARNINGS: ReadonlySet<number> = new Set([1451, 1452, 1526, 3819])

export function blamesRow({ errno, sqlState }: ServerRefusal): boolean {
  return ROW_STATES.test(sqlState) || ROW_ERRORS.has(errno)
}

export function reasonOf({ key }: SqlTable, { errno, message }: ServerRefusal): string {
  const clash = errno === NULL_REFUSED && key.find(({ name }) => message.includes(`'${name}'`))
  return clash
    ? `Another row has a key that the collation of column "${clash.name}" cannot tell from this one. ` +
        'Give the column the collation utf8mb4_0900_bin.'
    : message
}

export function tableRace({ fullName }: SqlTable): TableError {
  return new TableError(TABLE_RACE, `Other transactions keep changing the same rows of table "${fullName}".`)
}

/** `lockCode` says what a timeout was waiting for. */
export function tableError(table: SqlTable, { errno, code }: ServerRefusal, lockCode = ROWS_LOCKED): TableError {
  if (errno === DEADLOCK) return tableRace(table)
  const waits = 'The task waits, and goes on by itself once it can write.'
  return errno === LOCK_WAIT_TIMEOUT
    ? new TableError(lockCode, `Another session holds a lock on table "${table.fullName}". ${waits}`)
    : new TableError('TABLE_UNWRITABLE', `MySQL refuses writes to table "${table.fullName}" (${code}). ${waits}`)
}
