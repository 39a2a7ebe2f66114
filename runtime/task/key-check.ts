import { RecordError } from '../../core/errors.ts'
import { toId, toKey } from '../../core/key.ts'
import { PARTITIONERS, type Partitioner, partitionOf } from '../../core/partitioner.ts'
import { type Operator, synchronous } from '../../processors/operator.ts'
import type { KeyCheckStep } from '../../topology/step.ts'
import { keyBytes, type Placement, place } from '../placement.ts'
import type { Arrival } from './inputs.ts'

export const MISPLACED_KEY = 'MISPLACED_KEY'

export function keyCheck({ keyOf }: KeyCheckStep, placement: Placement, partition: number): Operator {
  return (record, flow) => {
    if (record.key === null) throw new RecordError('NULL_KEY', 'The record has no key, and groupByKey needs one.')
    const key = toKey(record.key)
    if (keyOf && toId(synchronous(keyOf(record.value, key))) !== key) {
      throw new RecordError('WRONG_KEY', "The record's key is not the one that its value names. Use groupBy instead.")
    }
    const home = place(placement, keyBytes(placement, key))
    if (home !== partition) {
      throw new RecordError(
        MISPLACED_KEY,
        `The record is in partition ${partition}, but the ${placement.partitioner ?? 'java'} partitioner puts its key ` +
          `in ${home}. Make the producers agree, or use groupBy.`,
      )
    }
    flow.forward(record)
  }
}

/** The partitioner that most of these records follow, among those that follow only one. */
export function vote(slice: readonly Arrival[], { partitions }: Placement): Partitioner | undefined {
  const votes = { java: 0, librdkafka: 0 }
  for (const { feed, raw } of slice) {
    const fitting = PARTITIONERS.filter((name) => raw.key && partitionOf(name, raw.key, partitions) === feed.partition)
    if (fitting.length === 1) votes[fitting[0]]++
  }
  return votes.librdkafka > votes.java ? 'librdkafka' : votes.java > 0 ? 'java' : undefined
}
