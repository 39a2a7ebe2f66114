import type { SqlTable } from '../core/sql-table.ts'
import type { TableRow } from '../core/table-row.ts'

/** Codes of a `TableError`. */
export const TABLE_LOCKED = 'TABLE_LOCKED'
export const ROWS_LOCKED = 'ROWS_LOCKED'

export interface Written {
  /** The rest were stale or refused. */
  readonly applied: number
  /** With the reason. */
  readonly refused: ReadonlyMap<TableRow, string>
}

/** Users' tables within one transaction. After a `TableError`, the transaction is lost. */
export interface TableSession {
  /** No two rows have one id. */
  write(table: SqlTable, rows: readonly TableRow[]): Promise<Written>
  /** Resolves the dead letters of earlier rows with these keys, which a redrive must not put over them. */
  supersede(table: SqlTable, rows: readonly TableRow[]): Promise<void>
}
