import { type OfRecord, type Operator, synchronous } from './operator.ts'

export function peek(look: OfRecord<unknown>): Operator {
  return (record, flow) => {
    synchronous(look(record.value, record.key, record))
    flow.forward(record)
  }
}
