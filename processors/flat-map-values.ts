import { RecordError } from '../core/errors.ts'
import { type OfRecord, type Operator, synchronous, withValue } from './operator.ts'

export function flatMapValues(map: OfRecord<Iterable<unknown>>): Operator {
  return (record, flow) => {
    const values = synchronous(map(record.value, record.key))
    if (typeof values === 'string') {
      throw new RecordError('NOT_ITERABLE', 'The callback returned a string. Return an array, or use mapValues.')
    }
    let empty = true
    for (const value of values) {
      empty = false
      flow.forward(withValue(record, value))
    }
    if (empty) flow.drop('empty')
  }
}
