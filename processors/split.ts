import { type OfRecord, type Operator, synchronous } from './operator.ts'

export function split(branches: Readonly<Record<string, OfRecord<unknown>>>): Operator {
  const tests = Object.entries(branches)
  return (record, flow) => {
    const match = tests.find(([, test]) => synchronous(test(record.value, record.key, record)))
    if (match) flow.forward(record, match[0])
    else flow.drop('unmatched')
  }
}
