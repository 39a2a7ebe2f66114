import type { SqlTable } from '../../core/sql-table.ts'
import { dayOf, firstKeptDay, isBefore, type TableRow } from '../../core/table-row.ts'
import type { Journal } from '../journal.ts'
import type { Written } from '../table-session.ts'

/** Users' tables, with just the columns that they declare. A delete stays as its own tombstone. */
export class MemoryTables {
  /** By full name, then row id. */
  #tables = new Map<string, Map<string, TableRow>>()

  restore(from: MemoryTables): void {
    this.#tables = new Map([...from.#tables].map(([name, rows]) => [name, new Map(rows)]))
  }

  read(table: SqlTable): TableRow[] {
    return [...this.#rowsOf(table).values()].filter(({ deletes }) => !deletes)
  }

  write(table: SqlTable, rows: readonly TableRow[], journal: Journal): Written {
    const stored = this.#rowsOf(table)
    const refused = new Map<TableRow, string>()
    let applied = 0
    for (const row of rows) {
      const old = stored.get(row.id)
      if (row.misfit && !row.deletes) refused.set(row, `Column "${row.misfit}" cannot hold the value.`)
      else if (
        !old ||
        !table.version ||
        row.version > old.version ||
        (row.deletes && !old.deletes && row.version >= old.version)
      ) {
        journal.record(() => (old ? stored.set(row.id, old) : stored.delete(row.id)))
        stored.set(row.id, row)
        applied++
      }
    }
    return { applied, refused }
  }

  removeExpired(table: SqlTable, now: number): void {
    const keptFrom = firstKeptDay(table, now)
    const stored = this.#rowsOf(table)
    if (keptFrom) for (const row of stored.values()) if (isBefore(dayOf(table, row), keptFrom)) stored.delete(row.id)
  }

  #rowsOf({ fullName }: SqlTable): Map<string, TableRow> {
    const rows = this.#tables.get(fullName) ?? new Map()
    this.#tables.set(fullName, rows)
    return rows
  }
}
