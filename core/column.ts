import { isDate } from 'node:util/types'
import { z } from 'zod'
import { toBuffer } from './bytes.ts'
import { json } from './serde.ts'
import { toTime } from './time.ts'

interface PlainTypes {
  boolean: boolean
  tinyint: number
  smallint: number
  int: number
  bigint: number | bigint
  double: number
  text: string
  mediumtext: string
  blob: Uint8Array
  json: unknown
  date: Date
  datetime: Date
  [type: `datetime(${number})`]: Date
  [type: `decimal(${number},${number})`]: string | number
  [type: `varchar(${number})`]: string
  [type: `varbinary(${number})`]: Uint8Array
}

/** A MySQL type, as in `varchar(64)`. With ` null` after it, the column may be null. */
export type ColumnType = keyof PlainTypes | `${keyof PlainTypes} null`

export type ValueOf<T extends ColumnType> = T extends `${infer Plain extends keyof PlainTypes} null`
  ? PlainTypes[Plain] | null | undefined
  : PlainTypes[T & keyof PlainTypes]

/** A value as MySQL writes it out. Bytes are in hex, and times in UTC. */
export type SqlCell = string | null

export type FamilyName = 'boolean' | 'integer' | 'double' | 'decimal' | 'text' | 'bytes' | 'json' | 'date' | 'datetime'

export interface Column {
  readonly name: string
  /** Without ` null`. */
  readonly type: string
  readonly family: FamilyName
  readonly nullable: boolean
  /** Bits, characters, bytes, digits before the point, or digits of a second. */
  readonly size: number
}

interface Family {
  readonly takes: string
  /** Undefined for a value that the column would change, or cannot mean. */
  toCell(value: unknown, column: Column): string | undefined
  toValue(cell: string): unknown
  /** From the JSON of a dead letter, where that differs from the value. */
  revive?(text: string): unknown
  fits?(cell: string, column: Column): boolean
}

const MAX_TEXT_BYTES: Readonly<Record<string, number>> = { text: 65_535, mediumtext: 16_777_215 }
const ISO_TIME = z.union([z.iso.datetime({ offset: true }), z.iso.date()])
const jsonSerde = json()

function times(length: (column: Column) => number): Family {
  return {
    takes: 'a valid Date in the years 1000 to 9999 (in a patch, ISO 8601 text)',
    toCell(value, column) {
      const year = isDate(value) ? value.getUTCFullYear() : Number.NaN
      if (!(year >= 1000 && year <= 9999)) return undefined
      // Cut here, since MySQL would round, and so could move a row to the next day.
      return `${(value as Date).toISOString().slice(0, -1)}000`.slice(0, length(column)).replace('T', ' ')
    },
    toValue: (cell) => new Date(cell.includes(' ') ? `${cell.replace(' ', 'T')}Z` : cell),
    revive: (text) => new Date(ISO_TIME.safeParse(text).success ? text : (toTime(text) ?? Number.NaN)),
  }
}

export const FAMILIES: Readonly<Record<FamilyName, Family>> = {
  boolean: {
    takes: 'true or false',
    toCell: (value) => (typeof value === 'boolean' ? String(Number(value)) : undefined),
    toValue: (cell) => cell === '1',
  },
  integer: {
    takes: 'a safe integer or a bigint',
    toCell: (value) => (typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : undefined),
    toValue: (cell) => (Number.isSafeInteger(Number(cell)) ? Number(cell) : BigInt(cell)),
    revive: (text) => (/^-?\d+$/.test(text) ? BigInt(text) : text),
    fits: (cell, { size }) =>
      cell.length < size * 0.3 || (cell.length <= 20 && BigInt.asIntN(size, BigInt(cell)) === BigInt(cell)),
  },
  double: {
    takes: 'a finite number',
    toCell: (value) => (Number.isFinite(value) ? String(value) : undefined),
    toValue: Number,
  },
  decimal: {
    takes: 'a finite number, or text such as "12.50"',
    toCell: (value) =>
      Number.isFinite(value) || (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value))
        ? String(value)
        : undefined,
    toValue: String,
    fits: (cell, { size }) => Math.abs(Number(cell)) < 10 ** size,
  },
  text: {
    takes: 'a string with no lone surrogate',
    toCell: (value) => (typeof value === 'string' && value.isWellFormed() ? value : undefined),
    toValue: String,
    fits: (cell, { type, size }) =>
      type in MAX_TEXT_BYTES ? Buffer.byteLength(cell) <= size : cell.length <= size || [...cell].length <= size,
  },
  bytes: {
    takes: 'a Uint8Array',
    toCell: (value) => (value instanceof Uint8Array ? toBuffer(value).toString('hex') : undefined),
    toValue: (cell) => Buffer.from(cell, 'hex'),
    revive: (text) => (z.hex().safeParse(text).success && text.length % 2 === 0 ? Buffer.from(text, 'hex') : text),
    fits: (cell, { size }) => cell.length <= 2 * size,
  },
  json: {
    takes: 'a value with a JSON form',
    toCell: (value) => jsonSerde.encode(value) as string,
    toValue: JSON.parse,
  },
  date: times(() => 10),
  datetime: times(({ size }) => (size === 0 ? 19 : 20 + size)),
}

/** Each type's pattern, its family, and its size from the numbers in the pattern. */
const TYPES: readonly [RegExp, FamilyName, (...numbers: number[]) => number][] = [
  [/^boolean$/, 'boolean', () => 1],
  [/^tinyint$/, 'integer', () => 8],
  [/^smallint$/, 'integer', () => 16],
  [/^int$/, 'integer', () => 32],
  [/^bigint$/, 'integer', () => 64],
  [/^double$/, 'double', () => 64],
  [/^decimal\((\d\d?),(\d\d?)\)$/, 'decimal', (digits, scale) => digits - scale],
  [/^varchar\((\d{1,5})\)$/, 'text', (length) => length],
  [/^text$/, 'text', () => MAX_TEXT_BYTES.text],
  [/^mediumtext$/, 'text', () => MAX_TEXT_BYTES.mediumtext],
  [/^varbinary\((\d{1,5})\)$/, 'bytes', (length) => length],
  [/^blob$/, 'bytes', () => MAX_TEXT_BYTES.text],
  [/^json$/, 'json', () => 0],
  [/^date$/, 'date', () => 0],
  [/^datetime$/, 'datetime', () => 0],
  [/^datetime\(([0-6])\)$/, 'datetime', (digits) => digits],
]

export const COLUMN_TYPE_RULE =
  'must be boolean, tinyint, smallint, int, bigint, double, decimal(M,D), varchar(N), text, mediumtext, varbinary(N), ' +
  'blob, json, date, datetime or datetime(N), with " null" after it if it may be null'

/** Undefined if `declared` is no `ColumnType`. */
export function parseColumn(name: string, declared: string): Column | undefined {
  const type = declared.replace(/ null$/, '')
  for (const [pattern, family, sizeOf] of TYPES) {
    const numbers = pattern.exec(type)?.slice(1).map(Number)
    if (numbers) return { name, type, family, nullable: type !== declared, size: sizeOf(...numbers) }
  }
  return undefined
}
