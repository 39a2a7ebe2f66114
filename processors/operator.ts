import { RecordError, StopError } from '../core/errors.ts'
import type { StreamRecord } from './processor.ts'

export type AnyRecord = StreamRecord<unknown, string | null>

/** The steps after an operator. */
export interface Flow {
  forward(record: AnyRecord, outlet?: string): void
  drop(reason: string): void
}

/** A step that keeps no state. */
export type Operator = (record: AnyRecord, flow: Flow) => void

/** A user's function of a record. */
export type OfRecord<Result> = (value: unknown, key: string | null, record?: AnyRecord) => Result

export function withValue({ key, timestamp, headers }: AnyRecord, value: unknown): AnyRecord {
  return { key, value, timestamp, headers }
}

/** Passes on what a user's callback returned, unless it is a promise: the code is at fault then, not the record. */
export function synchronous<T>(result: T): T {
  if (!(result instanceof Promise)) return result
  result.catch(() => {})
  throw new StopError(
    'ASYNC_CALLBACK',
    'The callback returned a promise. Steps run synchronously: remove "async", or use mapAsync.',
  )
}

/** What a user's callback returned for one record, as many values. */
export function iterable<T>(result: Iterable<T>): Iterable<T> {
  if (typeof synchronous(result) !== 'string') return result
  throw new RecordError('NOT_ITERABLE', 'The callback returned a string. Return an array, or use mapValues.')
}
