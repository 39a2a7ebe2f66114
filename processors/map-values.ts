import { type OfRecord, type Operator, synchronous, withValue } from './operator.ts'

export function mapValues(map: OfRecord<unknown>): Operator {
  return (record, flow) => flow.forward(withValue(record, synchronous(map(record.value, record.key, record))))
}
