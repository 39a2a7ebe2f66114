import { z } from 'zod'
import { COLUMN_TYPE_RULE, type Column, type ColumnType, parseColumn, type ValueOf } from './column.ts'
import { checkOptions, identifier } from './options.ts'
import { PERIODS, type Period } from './period.ts'

type Columns = Readonly<Record<string, ColumnType>>
type Named<C extends Columns, Type extends string> = { [N in keyof C]: C[N] extends Type ? N : never }[keyof C] & string

/** A nullable column may be left out. */
export type RowOf<C extends Columns> = {
  readonly [N in Exclude<keyof C, Named<C, `${string} null`>>]: ValueOf<C[N]>
} & {
  readonly [N in Named<C, `${string} null`>]?: ValueOf<C[N]>
}

export interface SqlTableOptions<C extends Columns, Key = keyof C, Versioned = keyof C> {
  /** Those that Millrace writes. The table may have others, with defaults. */
  readonly columns: C
  /** The columns of the table's primary or unique key. */
  readonly key: readonly Key[]
  /**
   * A row of an equal or lower version is dropped as `stale`. Without it, the stream must be grouped by the first column
   * of `key`.
   */
  readonly version?: Versioned & Named<C, 'tinyint' | 'smallint' | 'int' | 'bigint'>
  readonly partitions?: {
    /** One of the key's columns. It must never change for a row. */
    readonly by: Named<C, `date${string}`>
    readonly every: Period
    /** How many whole periods are kept before the present one. An older row is dropped as `expired`. */
    readonly keep: number
    /** How many are made in advance. 2 by default. */
    readonly ahead?: number
  }
  /** On the server that holds the app's state. By default, the database that does. */
  readonly database?: string
}

export interface Partitioning {
  readonly by: Column
  readonly every: Period
  readonly keep: number
  readonly ahead: number
}

/** A symbol, so that no data can pass for a deletion. */
export const DELETES: unique symbol = Symbol.for('millrace.deletes')
declare const accepts: unique symbol

export interface Deletion {
  readonly [DELETES]: object
}

/** A MySQL table that accepts values of type `In`. */
export interface SqlTable<In = never, Identity = never> {
  readonly kind: 'sql-table'
  readonly database: string | undefined
  readonly name: string
  /** With the database, if there is one. */
  readonly fullName: string
  /** The key's come first. */
  readonly columns: readonly Column[]
  readonly key: readonly Column[]
  readonly version: Column | undefined
  readonly partitions: Partitioning | undefined
  /** A value that deletes the row with this key. No row of the same or a lower version can bring it back. */
  readonly delete: (row: Identity) => Deletion
  readonly [accepts]?: (value: In) => void
}

const KEY_TYPES = /^(boolean|\w*int|varchar.*|varbinary.*|date.*)$/
const MAX_PERIODS = 2000

const columnName = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}\u{10000}-\u{10ffff}]{1,64}(?<! )$/u, 'must be a name that MySQL allows for a column')
const columnType = z.string().refine((type) => parseColumn('', type), COLUMN_TYPE_RULE)

const tableOptions = z
  .strictObject({
    name: identifier.refine((name) => !/^millrace_/i.test(name), "must not begin as Millrace's own tables do"),
    database: identifier.optional(),
    columns: z.record(columnName, columnType),
    key: z.array(z.string()).min(1),
    version: z.string().optional(),
    partitions: z
      .strictObject({
        by: z.string(),
        every: z.enum(PERIODS),
        keep: z.int().min(1).max(MAX_PERIODS),
        ahead: z.int().min(1).max(MAX_PERIODS).default(2),
      })
      .optional(),
  })
  .superRefine(({ columns, key, version, partitions }, context) => {
    const refuse = (message: string, ...path: PropertyKey[]): void =>
      context.addIssue({ code: 'custom', path, message })
    const typeOf = (name: string): string => (Object.hasOwn(columns, name) ? columns[name] : 'none')
    for (const [at, name] of key.entries()) {
      if (KEY_TYPES.test(typeOf(name)) && !typeOf(name).endsWith(' null') && key.indexOf(name) === at) continue
      refuse('must name, once, an integer, boolean, varchar, varbinary or date column that is never null', 'key', at)
    }
    if (version !== undefined && (!typeOf(version).endsWith('int') || key.includes(version))) {
      refuse('must name an integer column that is never null, and not in the key', 'version')
    }
    if (partitions && !(typeOf(partitions.by).startsWith('date') && key.includes(partitions.by))) {
      refuse('must name a date or datetime column in the key, as MySQL requires', 'partitions', 'by')
    }
  })

/** A sink that writes rows in the checkpoint's own transaction. You create the table; the app checks it at start. */
export function sqlTable<const C extends Columns, Key extends keyof C, Versioned extends keyof C = never>(
  name: string,
  options: SqlTableOptions<C, Key, Versioned>,
): SqlTable<RowOf<C> | Deletion, { readonly [N in Key | Versioned]: ValueOf<C[N]> }> {
  const checked = checkOptions(`Table "${name}"`, tableOptions, { ...options, name })
  const { database, version, partitions } = checked
  const names = [...new Set([...checked.key, ...Object.keys(checked.columns)])]
  const columns = names.map((each) => parseColumn(each, checked.columns[each]) as Column)
  const column = (each: string): Column => columns[names.indexOf(each)]
  return Object.freeze({
    kind: 'sql-table',
    database,
    name,
    fullName: database ? `${database}.${name}` : name,
    columns,
    key: columns.slice(0, checked.key.length),
    version: version === undefined ? undefined : column(version),
    delete: (row: object) => ({ [DELETES]: row }),
    partitions: partitions && { ...partitions, by: column(partitions.by) },
  })
}

export function isSqlTable(sink: unknown): sink is SqlTable {
  return Object(sink).kind === 'sql-table'
}
