import { type OfRecord, type Operator, synchronous, withValue } from './operator.ts'

export function flatMapValues(map: OfRecord<Iterable<unknown>>): Operator {
  return (record, flow) => {
    let empty = true
    for (const value of synchronous(map(record.value, record.key))) {
      empty = false
      flow.forward(withValue(record, value))
    }
    if (empty) flow.drop('empty')
  }
}
