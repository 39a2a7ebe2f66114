import type { SqlTable } from '../../../core/sql-table.ts'
import { dayOf, firstKeptDay, rowHash, type TableRow } from '../../../core/table-row.ts'
import { DAY_MS } from '../../../core/units.ts'
import type { Connection } from '../connection.ts'
import { paced, ROWS_AT_ONCE } from '../paced.ts'
import { deleteByKey, forList, literal } from '../sql.ts'

export function bury(table: SqlTable, rows: readonly TableRow[]): string {
  const tuples = rows.map(
    (row) => `(${[rowHash(table, row), table.fullName, dayOf(table, row)].map(literal).join()},${row.version})`,
  )
  return `INSERT INTO millrace_tombstones (row_hash, table_name, day, version) VALUES ${tuples.join()} AS new
    ON DUPLICATE KEY UPDATE version = GREATEST(millrace_tombstones.version, new.version)`
}

/** With `wait`, it also sees those that are being committed. */
export function anyTombstone({ fullName }: SqlTable, wait: boolean): string {
  return `SELECT 1 FROM millrace_tombstones FORCE INDEX (by_table) WHERE table_name = ${literal(fullName)} LIMIT 1
    ${wait ? 'FOR SHARE' : ''}`
}

/** The rows that no delete of an equal or higher version rules out. It waits for deletes that are being committed. */
export async function withoutBuried(
  select: (queries: string[]) => Promise<unknown[][]>,
  table: SqlTable,
  rows: readonly TableRow[],
): Promise<TableRow[]> {
  const hashes = rows.map((row) => rowHash(table, row))
  const query = (list: string): string => `SELECT row_hash, CAST(version AS CHAR)
    FROM millrace_tombstones FORCE INDEX (PRIMARY) WHERE row_hash IN (${list}) FOR SHARE`
  const found = await select(forList(hashes.map(literal), query))
  const buried = new Map(found.map(([hash, version]) => [String(hash), BigInt(String(version))]))
  return rows.filter(({ version }, at) => version > (buried.get(hashes[at]) ?? Number.NEGATIVE_INFINITY))
}

/** A row that old is dropped before it gets here. A day's grace covers one that is on its way. */
export function removeExpiredTombstones(connection: Connection, table: SqlTable, now: number): Promise<void> {
  return paced(async () => {
    const rows = await connection.select<[Buffer]>(
      `SELECT row_hash FROM millrace_tombstones FORCE INDEX (by_table) WHERE table_name = ${literal(table.fullName)}
      AND day < ${literal(firstKeptDay(table, now - DAY_MS))} LIMIT ${ROWS_AT_ONCE}`,
    )
    await connection.run(
      forList(rows.flat().map(literal), (list) => deleteByKey('millrace_tombstones', `row_hash IN (${list})`)),
    )
    return rows.length === ROWS_AT_ONCE
  })
}
