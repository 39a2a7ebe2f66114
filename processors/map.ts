import { RecordError } from '../core/errors.ts'
import { checkTimestamp } from '../core/event-time.ts'
import type { Headers } from '../core/headers.ts'
import { toId } from '../core/key.ts'
import { type AnyRecord, type OfRecord, type Operator, synchronous } from './operator.ts'

/** The timestamp and headers stay as they were, unless they are given. */
export interface NewRecord<V> {
  readonly key: string | number | null
  readonly value: V
  readonly timestamp?: number
  readonly headers?: Headers
}

function isHeader(given: unknown): boolean {
  const [name, value] = Array.isArray(given) ? given : []
  return typeof name === 'string' && (value === null || typeof value === 'string' || value instanceof Uint8Array)
}

export function withChanges(from: AnyRecord, changes: NewRecord<unknown>): AnyRecord {
  if (!('value' in Object(changes))) throw new RecordError('BAD_RECORD', 'The callback must return { key, value }.')
  const { key, value, timestamp = from.timestamp, headers = from.headers } = changes
  if (timestamp !== from.timestamp) checkTimestamp(timestamp)
  if (headers !== from.headers && !(Array.isArray(headers) && headers.every(isHeader))) {
    throw new RecordError('BAD_HEADERS', 'Headers must be an array of [name, value], each value text, bytes or null.')
  }
  return { key: key === null ? null : toId(key), value, timestamp, headers }
}

export function map(make: OfRecord<NewRecord<unknown>>): Operator {
  return (record, flow) => flow.forward(withChanges(record, synchronous(make(record.value, record.key, record))))
}
