import { RecordError } from '../core/errors.ts'
import { toKey } from '../core/key.ts'
import { type OfRecord, type Operator, synchronous } from './operator.ts'

export function rekey(keyOf: OfRecord<string | number>): Operator {
  return (record, flow) => {
    const { key, value, timestamp, headers } = record
    flow.forward({ key: toKey(synchronous(keyOf(value, key, record))), value, timestamp, headers })
  }
}

export function nullKey(): RecordError {
  return new RecordError('NULL_KEY', 'The record has no key, and a step with state needs one.')
}

/** Lets a record through if state can be kept under its key. */
export const requireKey: Operator = (record, flow) => {
  if (record.key === null) throw nullKey()
  toKey(record.key)
  flow.forward(record)
}
