import type { DeadLetter, NewDeadLetter, TaskCheckpoint } from '../backend.ts'
import type { Pool } from './pool.ts'
import { forList, insert, limitTo, literal, tuple } from './sql.ts'

const COLUMNS = 'stage, part, step, code, error, failed_at, origin, record_timestamp, record_key, record_value, headers'

type Columns = [
  id: number,
  stage: Buffer,
  partition: number,
  step: Buffer,
  code: Buffer,
  error: Buffer,
  failedAt: number,
  origin: Buffer,
  timestamp: number,
  key: Buffer | null,
  value: Buffer | null,
  headers: Buffer,
]

/** Covers the rest of the statement, and of the row. */
const ROOM_BYTES = 32 * 1024
const OMITTED = " Its bytes are not kept, since they do not fit MySQL's max_allowed_packet."

export function encodeDeadLetters(app: string, checkpoints: readonly TaskCheckpoint[], packetBytes: number): string[] {
  const rows = checkpoints.flatMap(({ claim: { stage, partition }, deadLetters }) =>
    deadLetters.map(({ step, code, error, failedAt, origin, timestamp, key, value, headers }) => {
      const json = encodeHeaders(headers)
      const hexBytes = 2 * ((key?.length ?? 0) + (value?.length ?? 0) + Buffer.byteLength(json))
      const fits = hexBytes + ROOM_BYTES <= packetBytes
      const cause = [step, code, fits ? error : error + OMITTED, failedAt, JSON.stringify(origin)]
      return tuple(app, stage, partition, ...cause, timestamp, ...(fits ? [key, value, json] : [null, null, '[]']))
    }),
  )
  return insert('millrace_dead_letters', `app, ${COLUMNS}`, rows)
}

/** Picks the ids first: the server runs out of sort memory on rows with large values. */
export async function readDeadLetters(
  pool: Pool,
  app: string,
  { step, key }: { step?: string; key?: Buffer },
  after: number,
  limit: number,
): Promise<DeadLetter[]> {
  const conditions = [`app = ${literal(app)}`, `id > ${literal(after)}`]
  if (step !== undefined) conditions.push(`step = ${literal(step)}`)
  if (key !== undefined) conditions.push(`record_key = ${literal(key)}`)
  const ids = await pool.select<[number]>(
    `SELECT id FROM millrace_dead_letters WHERE ${conditions.join(' AND ')} ORDER BY id ${limitTo(limit)}`,
  )
  const select = (list: string): string => `SELECT id, ${COLUMNS} FROM millrace_dead_letters WHERE id IN (${list})`
  const rows = await pool.select<Columns>(...forList(ids.flat().map(literal), select))
  return rows.map(toDeadLetter).sort((a, b) => a.id - b.id)
}

function toDeadLetter(columns: Columns): DeadLetter {
  const [id, stage, partition, step, code, error, failedAt, origin, timestamp, key, value, headers] = columns
  return {
    id,
    stage: stage.toString(),
    partition,
    step: step.toString(),
    code: code.toString(),
    error: error.toString(),
    failedAt,
    origin: JSON.parse(origin.toString()),
    timestamp,
    key,
    value,
    headers: decodeHeaders(headers.toString()),
  }
}

function encodeHeaders(headers: NewDeadLetter['headers']): string {
  return JSON.stringify(headers.map(([name, value]) => [name, value?.toString('base64') ?? null]))
}

function decodeHeaders(json: string): NewDeadLetter['headers'] {
  const headers: [string, string | null][] = JSON.parse(json)
  return headers.map(([name, value]) => [name, value === null ? null : Buffer.from(value, 'base64')])
}
