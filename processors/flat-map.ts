import { type AnyRecord, iterable, type OfRecord, type Operator } from './operator.ts'

/** `make` turns each of the callback's results into a record. */
export function flatMap<T>(map: OfRecord<Iterable<T>>, make: (from: AnyRecord, result: T) => AnyRecord): Operator {
  return (record, flow) => {
    let empty = true
    for (const result of iterable(map(record.value, record.key, record))) {
      empty = false
      flow.forward(make(record, result))
    }
    if (empty) flow.drop('empty')
  }
}
