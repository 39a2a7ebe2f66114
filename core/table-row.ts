import { shortHash } from './bytes.ts'
import { type Column, FAMILIES, type SqlCell } from './column.ts'
import { RecordError } from './errors.ts'
import { MAX_VALUE_BYTES } from './limits.ts'
import { dayText, periodStart } from './period.ts'
import { json } from './serde.ts'
import { DELETES, type SqlTable } from './sql-table.ts'
import type { Version } from './version.ts'

/** A row on its way to a table. */
export interface TableRow {
  /** Equal for rows with one key. */
  readonly id: string
  /** In the order of the table's columns. */
  readonly cells: readonly SqlCell[]
  /** 0 in a table that has none. */
  readonly version: Version
  readonly deletes: boolean
  /** The name of a column whose declared type cannot hold the value. MySQL has the last word. */
  readonly misfit: string | undefined
  /** The length of its cells. */
  readonly size: number
}

type Fields = Record<string, unknown>

function toCell(column: Column, value: unknown, table: SqlTable): SqlCell {
  if (value === undefined && column.nullable) return null
  if (value === null && (column.nullable || column.family !== 'json')) return null
  const family = FAMILIES[column.family]
  const cell = value === undefined ? undefined : family.toCell(value, column)
  if (cell !== undefined) return cell
  const given = typeof value === 'number' || value === undefined ? value : `a value of type ${typeof value}`
  throw new RecordError(
    'BAD_ROW',
    `Column "${column.name}" of "${table.fullName}" takes ${family.takes}, not ${given}.`,
  )
}

export function rowId(keyCells: readonly SqlCell[]): string {
  return keyCells.length === 1 ? (keyCells[0] as string) : JSON.stringify(keyCells)
}

/** Fields that name no column are left out. */
export function toTableRow(table: SqlTable, given: unknown): TableRow {
  const deletes = typeof given === 'object' && given !== null && DELETES in given
  const value = deletes ? given[DELETES] : given
  if (typeof value !== 'object' || value === null) {
    throw new RecordError('BAD_ROW', `A row of "${table.fullName}" must be an object.`)
  }
  let version: Version = 0
  let misfit: string | undefined
  let size = 0
  const cells = table.columns.map((column, at) => {
    const identifies = at < table.key.length || column === table.version
    if (deletes && !identifies) return null
    const cell = toCell(column, (value as Fields)[column.name], table)
    if (cell === null && identifies) {
      throw new RecordError('BAD_ROW', `Column "${column.name}" of "${table.fullName}" cannot be null.`)
    }
    if (cell === null ? !column.nullable : FAMILIES[column.family].fits?.(cell, column) === false)
      misfit ??= column.name
    if (column === table.version) version = FAMILIES.integer.toValue(cell as string) as Version
    size += cell?.length ?? 0
    return cell
  })
  if (size > MAX_VALUE_BYTES)
    throw new RecordError('OUTPUT_TOO_LARGE', `A row is limited to ${MAX_VALUE_BYTES} characters.`)
  return { id: rowId(cells.slice(0, table.key.length)), cells, version, deletes, misfit, size }
}

/** Names the row among those of all tables, in few bytes. */
export function rowHash({ fullName }: SqlTable, { id }: TableRow): string {
  return shortHash(`${fullName} ${id}`)
}

/** Of the column that partitions the table, if one does. */
export function dayOf({ columns, partitions }: SqlTable, { cells }: TableRow): string | undefined {
  return partitions && cells[columns.indexOf(partitions.by)]?.slice(0, 'YYYY-MM-DD'.length)
}

export function firstKeptDay({ partitions }: SqlTable, now: number): string | undefined {
  return partitions && dayText(periodStart(partitions.every, now, -partitions.keep))
}

export function isBefore(day: string | undefined, other: string | undefined): boolean {
  return day !== undefined && other !== undefined && day < other
}

export function fieldsOf({ columns }: SqlTable, { cells }: TableRow): Fields {
  return Object.fromEntries(
    columns.map(({ name, family }, at) => [name, cells[at] === null ? null : FAMILIES[family].toValue(cells[at])]),
  )
}

/** JSON that an operator can edit: times in ISO 8601, bytes in hex, and integers past 2^53 as text. */
export function rowToJson(table: SqlTable, row: TableRow): string {
  const fields = fieldsOf(table, row)
  for (const [at, { name }] of table.columns.entries()) {
    if (typeof fields[name] === 'bigint' || fields[name] instanceof Uint8Array) fields[name] = row.cells[at]
  }
  return JSON.stringify(fields)
}

export function rowFromJson({ columns }: SqlTable, bytes: Uint8Array): Fields {
  const fields: Fields = { ...Object(json().decode(bytes)) }
  for (const { name, family } of columns) {
    const field = fields[name]
    if (typeof field === 'string') fields[name] = FAMILIES[family].revive?.(field) ?? field
  }
  return fields
}
