import type { Column, SqlCell } from '../../../core/column.ts'
import type { SqlTable } from '../../../core/sql-table.ts'
import type { TableRow } from '../../../core/table-row.ts'
import { literal } from '../sql.ts'

export function quoted(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``
}

export function quotedName({ database, name }: SqlTable): string {
  return database ? `${quoted(database)}.${quoted(name)}` : quoted(name)
}

export function nameList(columns: readonly Column[]): string {
  return columns.map(({ name }) => quoted(name)).join(', ')
}

/** Picks the table's rows in a view of `information_schema`. */
export function describing({ database, name }: Pick<SqlTable, 'database' | 'name'>): string {
  const schema = database ? `_utf8mb4${literal(database)}` : 'DATABASE()'
  return `table_schema = ${schema} AND table_name = _utf8mb4${literal(name)}`
}

/** Text names its character set, so that the server converts it to the column's. Other cells are digits and signs. */
function cellLiteral(cell: SqlCell, { family }: Column): string {
  if (cell === null) return 'NULL'
  if (family === 'text' || family === 'json') return `_utf8mb4 ${literal(cell)}`
  if (family === 'bytes') return `x'${cell}'`
  return family === 'date' || family === 'datetime' ? `'${cell}'` : cell
}

export function cellTuple({ cells }: TableRow, columns: readonly Column[]): string {
  let text = '('
  for (let at = 0; at < columns.length; at++) text += (at > 0 ? ',' : '') + cellLiteral(cells[at], columns[at])
  return `${text})`
}

/** Reads the column as a `SqlCell`. */
export function asCell({ name, family, size }: Column): string {
  const column = quoted(name)
  if (family === 'bytes') return `LOWER(HEX(${column}))`
  const typed = family === 'datetime' ? `CAST(${column} AS DATETIME(${size}))` : column
  return `CONVERT(${typed} USING utf8mb4)`
}

export function upsert(table: SqlTable, rows: readonly TableRow[], ignore: boolean): string {
  const { columns, key, version } = table
  const target = quotedName(table)
  const old = ({ name }: Column): string => `${target}.${quoted(name)}`
  const fresh = ({ name }: Column): string => `millrace_new.${quoted(name)}`
  // A collation may take two keys for one. Setting NULL then makes the server refuse the row, not overwrite the other.
  const keep = (column: Column): string =>
    column.family === 'text'
      ? `IF(CAST(${old(column)} AS BINARY) = CAST(${fresh(column)} AS BINARY), ${old(column)}, NULL)`
      : old(column)
  const replace = (column: Column): string =>
    version ? `IF(${fresh(version)} <= ${old(version)}, ${old(column)}, ${fresh(column)})` : fresh(column)
  // Assignments take effect in order, so the version goes last.
  const values = columns.slice(key.length).toSorted((a, b) => Number(a === version) - Number(b === version))
  const updates = [
    ...key.map((column) => `${quoted(column.name)} = ${keep(column)}`),
    ...values.map((column) => `${quoted(column.name)} = ${replace(column)}`),
  ]
  return `INSERT ${ignore ? 'IGNORE ' : ''}INTO ${target} (${nameList(columns)})
    VALUES ${rows.map((row) => cellTuple(row, columns)).join()} AS millrace_new ON DUPLICATE KEY UPDATE ${updates.join()}`
}

export function remove(table: SqlTable, rows: readonly TableRow[]): string {
  const { key, version } = table
  const tests = rows.map((row) => {
    const same = key.flatMap((column, at) => {
      const [name, value] = [quoted(column.name), cellLiteral(row.cells[at], column)]
      return [
        `${name} = ${value}`,
        ...(column.family === 'text' ? [`CAST(${asCell(column)} AS BINARY) = ${literal(row.cells[at])}`] : []),
      ]
    })
    const older = version ? [`(${quoted(version.name)} > ${row.version}) IS NOT TRUE`] : []
    return [...same, ...older].join(' AND ')
  })
  return `DELETE FROM ${quotedName(table)} WHERE ${tests.join(' OR ')}`
}
