import { KIB, MIB } from '../../core/units.ts'
import { group, insert, replacing, tuple, type Value } from './sql.ts'

const PACKET_BYTES = 4 * MIB
/** From here on, the driver's passes over hex text cost more than the extra round trips of binding. */
const BIND_FROM_BYTES = 256 * KIB
/** Keeps a statement well under MySQL's 65,535 parameters. */
const BOUND_ROWS = 1000
/** A parameter's type, length or number on the wire. */
const PARAMETER_BYTES = 16

type Parameter = Buffer | number | null

/** Rows that travel as they are, as the parameters of a prepared statement. */
interface BoundInsert {
  readonly into: string
  readonly rows: readonly Parameter[][]
  readonly replaced: readonly string[]
}

export type Statement = string | BoundInsert

/** Text statements that share a packet, or one prepared statement. */
export interface RoundTrip {
  readonly statements: readonly string[]
  readonly parameters?: Parameter[]
  readonly bytes: number
}

/** For rows that are mostly bytes. */
export function insertBlobs(
  table: string,
  columns: string,
  values: readonly Value[][],
  replaced: readonly string[] = [],
): Statement[] {
  const rows = values.map((row) =>
    row.map((value) => (typeof value === 'string' ? Buffer.from(value) : (value ?? null))),
  )
  if (sizeOf(rows.flat()) >= BIND_FROM_BYTES) return [{ into: `${table} (${columns})`, rows, replaced }]
  const tuples = rows.map((row) => tuple(...row))
  return insert(table, columns, tuples, replaced)
}

/** As few as fit. Only a single statement or row that is too large makes one exceed `maxBytes`. */
export function toRoundTrips(statements: readonly Statement[], maxBytes: number): RoundTrip[] {
  const packetBytes = Math.min(maxBytes, PACKET_BYTES)
  const parts: (string[] | BoundInsert)[] = []
  for (const statement of statements) {
    const last = parts.at(-1)
    if (typeof statement !== 'string') parts.push(statement)
    else if (Array.isArray(last)) last.push(statement)
    else parts.push([statement])
  }
  return parts.flatMap((part) => (Array.isArray(part) ? textTrips(part, packetBytes) : boundTrips(part, packetBytes)))
}

function textTrips(all: readonly string[], maxBytes: number): RoundTrip[] {
  return group(all, (text) => text.length + 1, maxBytes).map((statements) => ({
    statements,
    bytes: statements.reduce((sum, text) => sum + text.length + 1, 0),
  }))
}

function boundTrips({ into, rows, replaced }: BoundInsert, maxBytes: number): RoundTrip[] {
  const placeholders = `(${rows[0].map(() => '?').join(',')})`
  return group(rows, sizeOf, maxBytes, BOUND_ROWS).map((some) => {
    const parameters = some.flat()
    const statement = `INSERT INTO ${into} VALUES ${some.map(() => placeholders).join(',')}${replacing(replaced)}`
    return { statements: [statement], parameters, bytes: sizeOf(parameters) }
  })
}

function sizeOf(parameters: readonly Parameter[]): number {
  return parameters.reduce<number>((sum, each) => sum + PARAMETER_BYTES + (Buffer.isBuffer(each) ? each.length : 0), 0)
}
