import { inspect } from 'node:util'
import { MillraceError, messageOf, RecordError } from '../../core/errors.ts'
import type { Serde } from '../../core/serde.ts'
import { type AnyRecord, synchronous } from '../../processors/operator.ts'
import type { SourceStep } from '../../topology/step.ts'
import { contentBytes, type RawRecord } from '../record-batch.ts'

/** An event time further ahead would carry stream time with it, and so close every gap until the clock caught up. */
const MAX_AHEAD_MS = 3_600_000

export function decode({ topic, maxBytes, timestamp: timeOf }: SourceStep, raw: RawRecord, now: number): AnyRecord {
  const { key, value, timestamp, headers } = raw
  if (value === null) throw new RecordError('TOMBSTONE', 'The record is a tombstone: it has no value.')
  const size = contentBytes(raw)
  if (size > maxBytes) {
    throw new RecordError('RECORD_TOO_LARGE', `The record has ${size} bytes; this source's maxBytes is ${maxBytes}.`)
  }
  const record = { key: key && decodeKey(topic.key, key), value: decodeValue(topic.value, value), timestamp, headers }
  if (timeOf) record.timestamp = checkTime(synchronous(timeOf(record.value as never)), now)
  return record
}

function checkTime(given: unknown, now: number): number {
  const time = typeof given === 'number' || given instanceof Date ? Math.floor(Number(given)) : Number.NaN
  if (time >= 0 && time <= now + MAX_AHEAD_MS) return time
  throw new RecordError(
    'BAD_TIMESTAMP',
    `An event time must be a Date or milliseconds since 1970, at most an hour ahead of the clock, not ${inspect(given)}.`,
  )
}

function decodeKey(serde: Serde<string>, bytes: Buffer): string {
  try {
    return serde.decode(bytes)
  } catch (error) {
    throw new RecordError('BAD_KEY', `The key cannot be read: ${messageOf(error)}`)
  }
}

/** Whatever a serde throws is the record's fault. */
function decodeValue(serde: Serde<unknown>, bytes: Buffer): unknown {
  try {
    return serde.decode(bytes)
  } catch (error) {
    throw error instanceof MillraceError ? error : new RecordError('UNDECODABLE', messageOf(error))
  }
}
