import type { ResultSetHeader } from 'mysql2'
import type { SqlTable } from '../../../core/sql-table.ts'
import { rowId, type TableRow } from '../../../core/table-row.ts'
import { TABLE_LOCKED, type Written } from '../../table-session.ts'
import { type Connection, type Result, ServerRefusal } from '../connection.ts'
import { group, STATEMENT_BYTES, STATEMENT_ITEMS } from '../sql.ts'
import { blamesRow, reasonOf, SKIPPING_WARNINGS, tableError, tableRace } from './table-errors.ts'
import { asCell, cellTuple, nameList, quotedName, remove, upsert } from './table-sql.ts'
import { anyTombstone, bury, withoutBuried } from './tombstones.ts'

const SAVEPOINT = 'SAVEPOINT millrace'
const UNDO = 'ROLLBACK TO millrace'
/** As hex, a character takes up to six bytes. */
const BYTES_PER_CHARACTER = 6

function inGroups(rows: readonly TableRow[]): TableRow[][] {
  return group(rows, ({ size }) => size, STATEMENT_BYTES, STATEMENT_ITEMS)
}

function infoOf(result: Result, name: 'Records' | 'Duplicates'): number {
  return Number(new RegExp(`${name}: (\\d+)`).exec((result as ResultSetHeader).info)?.[1] ?? 0)
}

/** Writes rows of distinct keys to one table, many to a statement, and finds those that the server refuses. */
export class TableWriter implements Written {
  applied = 0
  readonly refused = new Map<TableRow, string>()
  readonly #connection: Connection
  readonly #table: SqlTable
  /** A statement of many rows has been refused, so the next probably would be. */
  #wary = false
  #hasTombstones = false

  constructor(connection: Connection, table: SqlTable) {
    this.#connection = connection
    this.#table = table
  }

  async write(given: readonly TableRow[]): Promise<void> {
    const table = this.#table
    await this.#run([`SELECT 1 FROM ${quotedName(table)} LIMIT 0 FOR UPDATE`], TABLE_LOCKED)
    // One order on every instance makes deadlocks rare.
    const rows = await this.#withoutBuried(
      given.toSorted((a, b) => (a.id < b.id ? -1 : 1)).filter((row) => this.#isSendable(row)),
    )
    const upserts = rows.filter(({ deletes }) => !deletes)
    for (const some of inGroups(upserts.filter(({ misfit }) => !misfit))) await this.#upsertMany(some)
    for (const row of upserts.filter(({ misfit }) => misfit)) await this.#isolate([row])
    for (const some of inGroups(rows.filter(({ deletes }) => deletes))) await this.#isolate(some)
    // A delete writes its tombstone and then the table, and an upsert reads in the opposite order. So one sees the other.
    if ((await this.#withoutBuried(upserts, true)).length < upserts.length) throw tableRace(table)
  }

  #isSendable(row: TableRow): boolean {
    if (row.size * BYTES_PER_CHARACTER + STATEMENT_BYTES < this.#connection.maxPacketBytes) return true
    if (upsert(this.#table, [row], false).length < this.#connection.maxPacketBytes) return true
    this.refused.set(row, "The row does not fit MySQL's max_allowed_packet.")
    return false
  }

  async #withoutBuried(rows: TableRow[], last = false): Promise<TableRow[]> {
    const table = this.#table
    if (!table.version || rows.length === 0) return rows
    this.#hasTombstones ||= ((await this.#run([anyTombstone(table, last)]))[0] as unknown[]).length > 0
    if (!this.#hasTombstones) return rows
    return withoutBuried(async (queries) => (await this.#run(queries)).flat() as unknown[][], table, rows)
  }

  async #upsertMany(rows: TableRow[]): Promise<void> {
    if (rows.length === 1) return this.#isolate(rows)
    this.#wary ||= (await this.#writeAll(rows)) !== undefined
    if (this.#wary && !(await this.#upsertSkipping(rows))) await this.#isolate(rows)
  }

  /** Halves the rows until each refused one is alone. */
  async #isolate(rows: readonly TableRow[]): Promise<void> {
    const refusal = await this.#writeAll(rows)
    if (!refusal) return
    if (rows.length === 1) return void this.refused.set(rows[0], reasonOf(this.#table, refusal))
    await this.#isolate(rows.slice(0, rows.length >> 1))
    await this.#isolate(rows.slice(rows.length >> 1))
  }

  /** All or nothing. The rows are all upserts or all deletes. */
  async #writeAll(rows: readonly TableRow[]): Promise<ServerRefusal | undefined> {
    const table = this.#table
    const [{ deletes }] = rows
    const tombstones = deletes && table.version ? [SAVEPOINT, bury(table, rows)] : []
    const results = await this.#attempt([...tombstones, deletes ? remove(table, rows) : upsert(table, rows, false)])
    if (results instanceof ServerRefusal) {
      if (tombstones.length > 0) await this.#run([UNDO])
      return results
    }
    // An inserted row counts once as affected, and a changed one twice.
    const changed = (results[0] as ResultSetHeader).affectedRows - infoOf(results[0], 'Duplicates')
    this.applied += deletes || !table.version ? rows.length : Math.min(changed, rows.length)
    return undefined
  }

  /**
   * Lets the server pass over the rows that break a constraint, which costs far less than halving. IGNORE would also
   * let it store a value other than the one sent. On any sign of that, this undoes its work and returns false.
   */
  async #upsertSkipping(rows: readonly TableRow[]): Promise<boolean> {
    const results = await this.#attempt([SAVEPOINT, upsert(this.#table, rows, true), 'SHOW WARNINGS'])
    if (results instanceof ServerRefusal) return false
    const [, result, warnings] = results as [unknown, ResultSetHeader, [Buffer, number, Buffer][]]
    const harmless = warnings.every(([level, errno]) => SKIPPING_WARNINGS.has(errno) || String(level) === 'Note')
    if (!harmless || warnings.length < result.warningStatus) {
      await this.#run([UNDO])
      return false
    }
    const reasons = warnings.filter(([, errno]) => SKIPPING_WARNINGS.has(errno))
    const missing = reasons.length === 0 ? [] : await this.#notStored(rows)
    const changed = infoOf(result, 'Records') - infoOf(result, 'Duplicates')
    this.applied += this.#table.version ? changed : rows.length - missing.length
    // The warnings name no row, but they come in the rows' order.
    for (const [at, row] of missing.entries()) {
      if (reasons.length === missing.length) this.refused.set(row, String(reasons[at][2]))
      else await this.#isolate([row])
    }
    return true
  }

  /** Those that the table holds neither as they are nor in a later version. */
  async #notStored(rows: readonly TableRow[]): Promise<TableRow[]> {
    const table = this.#table
    const { key, version, columns } = table
    const [found] = await this.#run([
      `SELECT ${(version ? [...key, version] : columns).map(asCell).join()} FROM ${quotedName(table)}
      WHERE (${nameList(key)}) IN (${rows.map((row) => cellTuple(row, key)).join()})`,
    ])
    const cells = (found as unknown[][]).map((row) => row.map((cell) => (cell === null ? null : String(cell))))
    const stored = new Map(cells.map((row) => [rowId(row.slice(0, key.length)), row]))
    return rows.filter((row) => {
      const other = stored.get(row.id)
      if (!other || !version) return !other?.every((cell, at) => cell === row.cells[at])
      return other[key.length] === null || BigInt(other[key.length] as string) < row.version
    })
  }

  /** Returns a refusal only if it is a row's fault. */
  async #attempt(statements: readonly string[]): Promise<Result[] | ServerRefusal> {
    const results = await this.#connection.attempt(statements)
    if (results instanceof ServerRefusal && !blamesRow(results)) throw tableError(this.#table, results)
    return results
  }

  async #run(statements: readonly string[], lockCode?: string): Promise<Result[]> {
    const results = await this.#connection.attempt(statements)
    if (results instanceof ServerRefusal) throw tableError(this.#table, results, lockCode)
    return results
  }
}
