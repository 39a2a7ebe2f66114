import type { Column, FamilyName } from '../../../core/column.ts'
import { ConfigError } from '../../../core/errors.ts'
import type { SqlTable } from '../../../core/sql-table.ts'
import type { Connection } from '../connection.ts'
import { partitionClause } from './table-partitions.ts'
import { describing, nameList, quoted, quotedName } from './table-sql.ts'

/** The types that keep each family's values as they are, or refuse them. */
const STORED_AS: Readonly<Record<FamilyName, RegExp>> = {
  boolean: /^(\w*int|bit)\b/,
  integer: /^(tiny|small|medium|big)?int\b|^decimal/,
  double: /^(double|decimal)\b/,
  decimal: /^decimal/,
  text: /^((var)?char|\w*text|enum)\b/,
  bytes: /^((var)?binary|\w*blob)\b/,
  json: /^(json|varchar|\w*text)\b/,
  date: /^date$/,
  datetime: /^(datetime|timestamp)\b/,
}

interface StoredColumn {
  /** In lower case, as MySQL compares names. */
  readonly name: string
  readonly type: string
  readonly nullable: boolean
  readonly hasDefault: boolean
  readonly extra: string
}

/** Empty `column` stands for an expression, or for a prefix of a column. */
interface KeyPart {
  readonly index: string
  readonly column: string
}

const lower = (name: unknown): string => String(name).toLowerCase()

export function createStatement(table: SqlTable): string {
  const lines = table.columns.map(({ name, type, nullable }) => `${quoted(name)} ${type}${nullable ? '' : ' NOT NULL'}`)
  const body = [...lines, `PRIMARY KEY (${nameList(table.key)})`].join(',\n  ')
  const partitions = table.partitions ? `\n${partitionClause(table.partitions)}` : ''
  return `CREATE TABLE ${quotedName(table)} (\n  ${body}\n) ENGINE = InnoDB COLLATE utf8mb4_0900_bin${partitions};`
}

/** Throws, with every problem, unless an upsert reaches the row that it means and stores what it was given. */
export async function checkTable(connection: Connection, table: SqlTable): Promise<void> {
  const where = describing(table)
  const [engines, columnRows, keyRows] = (await connection.run([
    `SELECT engine FROM information_schema.tables WHERE ${where}`,
    `SELECT column_name, column_type, is_nullable = 'YES', column_default IS NOT NULL, extra
    FROM information_schema.columns WHERE ${where}`,
    `SELECT index_name, IF(sub_part IS NULL, column_name, NULL)
    FROM information_schema.statistics WHERE ${where} AND non_unique = 0`,
  ])) as unknown[][][]
  if (engines.length === 0) {
    throw new ConfigError(
      'TABLE_MISSING',
      `MySQL has no table "${table.fullName}" that this user may see. Grant rights on it, or create it:\n${createStatement(table)}`,
    )
  }
  const columns = columnRows.map(([name, type, nullable, hasDefault, extra]) => ({
    name: lower(name),
    type: lower(type),
    nullable: nullable === 1,
    hasDefault: hasDefault === 1,
    extra: lower(extra),
  }))
  const parts = keyRows.map(([index, column]) => ({ index: String(index), column: lower(column ?? '') }))
  const problems = [
    ...(String(engines[0][0]) === 'InnoDB' ? [] : ['it is not an InnoDB table, so it cannot share a transaction']),
    ...table.columns.flatMap((column) => columnProblem(table, column, columns) ?? []),
    ...columns
      .filter((column) => needsValue(table, column))
      .map(({ name }) => `column "${name}" has no default, and is not in "columns"`),
    ...keyProblems(table, parts, columns),
  ]
  if (problems.length === 0) return
  throw new ConfigError(
    'TABLE_MISMATCH',
    `Table "${table.fullName}" does not suit its definition: ${problems.join('; ')}. This one would:\n${createStatement(table)}`,
  )
}

function columnProblem({ key }: SqlTable, column: Column, columns: readonly StoredColumn[]): string | undefined {
  const { name, family, type, size } = column
  const stored = columns.find((each) => each.name === lower(name))
  if (!stored) return `it has no column "${name}"`
  if (/(virtual|stored) generated/.test(stored.extra)) return `column "${name}" is generated`
  if (stored.nullable && key.includes(column)) return `key column "${name}" must be NOT NULL`
  const rounds = family === 'datetime' && Number(/\d/.exec(stored.type)?.[0] ?? 0) < size
  return STORED_AS[family].test(stored.type) && !rounds ? undefined : `column "${name}" is ${stored.type}, not ${type}`
}

function needsValue({ columns }: SqlTable, { name, nullable, hasDefault, extra }: StoredColumn): boolean {
  return (
    !nullable &&
    !hasDefault &&
    !/auto_increment|generated/.test(extra) &&
    !columns.some((each) => lower(each.name) === name)
  )
}

/** Another unique key is safe if it holds the whole key, or a number that MySQL makes up. */
function keyProblems(table: SqlTable, parts: readonly KeyPart[], columns: readonly StoredColumn[]): string[] {
  const key = table.key.map(({ name }) => lower(name))
  const counter = columns.find(
    ({ name, extra }) => extra.includes('auto_increment') && !table.columns.some((each) => lower(each.name) === name),
  )
  const indexes = [...Map.groupBy(parts, ({ index }) => index)].map(([index, some]) => {
    const names = some.map(({ column }) => column)
    const covers = key.every((name) => names.includes(name))
    return {
      index,
      isKey: covers && names.length === key.length,
      safe: covers || names.some((name) => name === counter?.name),
    }
  })
  return [
    ...(indexes.some(({ isKey }) => isKey) ? [] : [`it has no primary or unique key on exactly (${key.join(', ')})`]),
    ...indexes
      .filter(({ safe }) => !safe)
      .map(({ index }) => `its unique key "${index}" could make an upsert change a row with another key`),
  ]
}
