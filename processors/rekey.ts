import { toKey } from '../core/key.ts'
import { type OfRecord, type Operator, synchronous } from './operator.ts'

export function rekey(keyOf: OfRecord<string | number>): Operator {
  return ({ key, value, timestamp, headers }, flow) =>
    flow.forward({ key: toKey(synchronous(keyOf(value, key))), value, timestamp, headers })
}
