import { KIB } from '../../core/units.ts'

/** A statement ends at either limit, which keeps the server's parser and range optimizer in little memory. */
export const STATEMENT_ITEMS = 1000
export const STATEMENT_BYTES = 256 * KIB

/** Printable ASCII with no quote or backslash, which means the same in every SQL mode, and no parameter mark. */
const INERT = /^[ -&(->@-[\]-~]*$/

export type Value = string | number | Buffer | null | undefined

/**
 * Text that is not `INERT`, and bytes, travel as hex, so nothing in them can be read as SQL. Unlike bound parameters, that lets many
 * statements share a round trip. An infinity becomes the nearest finite number.
 */
export function literal(value: Value): string {
  if (typeof value === 'string') return INERT.test(value) ? `'${value}'` : `x'${Buffer.from(value).toString('hex')}'`
  if (value === null || value === undefined) return 'NULL'
  if (typeof value !== 'number') return `x'${value.toString('hex')}'`
  if (Number.isSafeInteger(value)) return String(value)
  if (Number.isNaN(value)) throw new RangeError('MySQL cannot store NaN.')
  // Without an exponent the server would read a DECIMAL.
  return Math.max(-Number.MAX_VALUE, Math.min(value, Number.MAX_VALUE)).toExponential()
}

/** The server's time, in milliseconds since the epoch. */
export const NOW_MS = 'UNIX_TIMESTAMP(NOW(6)) * 1000'

export function tuple(...values: Value[]): string {
  return `(${values.map(literal).join(',')})`
}

export function limitTo(count: number): string {
  return `LIMIT ${Math.max(0, Math.min(Math.floor(count), Number.MAX_SAFE_INTEGER))}`
}

/** Neighbours in order, in groups within both limits. An item over `maxBytes` is alone in its group. */
export function group<T>(
  items: Iterable<T>,
  sizeOf: (item: T) => number,
  maxBytes: number,
  maxItems = Number.POSITIVE_INFINITY,
): T[][] {
  const groups: T[][] = []
  let bytes = Number.POSITIVE_INFINITY
  for (const item of items) {
    const size = sizeOf(item)
    bytes += size
    if (bytes > maxBytes || groups[groups.length - 1].length >= maxItems) {
      groups.push([item])
      bytes = size
    } else groups[groups.length - 1].push(item)
  }
  return groups
}

/** As many statements as the list needs: none if it is empty. */
export function forList(items: Iterable<string>, statement: (list: string) => string): string[] {
  const groups = group(items, (item) => item.length + 1, STATEMENT_BYTES, STATEMENT_ITEMS)
  return groups.map((some) => statement(some.join(',')))
}

/** Ends an INSERT so that, where a row with the same key exists, its `replaced` columns are overwritten. */
export function replacing(replaced: readonly string[]): string {
  const updates = replaced.map((column) => `${column} = new.${column}`).join(', ')
  return updates && ` AS new ON DUPLICATE KEY UPDATE ${updates}`
}

export function insert(table: string, columns: string, tuples: string[], replaced: readonly string[] = []): string[] {
  return forList(tuples, (list) => `INSERT INTO ${table} (${columns}) VALUES ${list}${replacing(replaced)}`)
}

/**
 * Without the hint the server scans a small table, and so waits for rows that other instances have locked; the form of
 * DELETE that takes FORCE INDEX scans too. `where` must be equalities on the primary key or a prefix of it, since an
 * open range also locks the row after its end.
 */
export function deleteByKey(table: string, where: string): string {
  return `DELETE /*+ INDEX(${table} PRIMARY) */ FROM ${table} WHERE ${where}`
}
