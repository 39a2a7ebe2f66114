import { type OfRecord, type Operator, synchronous } from './operator.ts'

export function filter(keep: OfRecord<unknown>, reason: string): Operator {
  return (record, flow) =>
    synchronous(keep(record.value, record.key, record)) ? flow.forward(record) : flow.drop(reason)
}
