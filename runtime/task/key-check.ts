import type { Bytes } from '../../core/bytes.ts'
import { RecordError } from '../../core/errors.ts'
import { toId, toKey } from '../../core/key.ts'
import { PARTITIONERS, type Partitioner, partitionOf } from '../../core/partitioner.ts'
import { type Operator, synchronous } from '../../processors/operator.ts'
import { nullKey } from '../../processors/rekey.ts'
import type { KeyCheckStep } from '../../topology/step.ts'
import { keyBytes, type Placement, place } from '../placement.ts'
import type { Scope } from './unit.ts'

export const MISPLACED_KEY = 'MISPLACED_KEY'

/** While a stage's partitioner is not known: how many records of the slice fit one alone. */
export type Votes = Record<Partitioner, number>

export interface KeyCheckScope extends Scope {
  readonly partition: number
  readonly votes: Votes
}

export function keyCheck(
  { name, keyOf, passesNull }: KeyCheckStep,
  placement: Placement,
  scope: KeyCheckScope,
): Operator {
  const { partition, votes } = scope

  function checkPlace(key: Bytes): void {
    const home = place(placement, key)
    if (home === partition) return
    scope.unit.step = name
    throw new RecordError(
      MISPLACED_KEY,
      `The record is in partition ${partition}, but the ${placement.partitioner ?? 'java'} partitioner puts its key ` +
        `in ${home}. Make the producers agree, or use groupBy.`,
    )
  }

  /** Only records that are otherwise good get a vote, and each is judged once the slice has been counted. */
  function checkOrVote(key: Bytes): void {
    const fitting = PARTITIONERS.filter((each) => partitionOf(each, key, placement.partitions) === partition)
    if (fitting.length !== 1) checkPlace(key)
    else {
      votes[fitting[0]]++
      scope.unit.add({ kind: 'call', ready: () => true, run: () => checkPlace(key) })
    }
  }

  return (record, flow) => {
    if (record.key === null && passesNull) return flow.forward(record)
    if (record.key === null) throw nullKey()
    const key = toKey(record.key)
    if (keyOf && toId(synchronous(keyOf(record.value, key))) !== key) {
      throw new RecordError('WRONG_KEY', "The record's key is not the one that its value names. Use groupBy instead.")
    }
    if (placement.partitioner) checkPlace(keyBytes(placement, key))
    else checkOrVote(keyBytes(placement, key))
    flow.forward(record)
  }
}

/** The partitioner that most records have followed since the last count, if any has followed only one. */
export function countVotes(votes: Votes): Partitioner | undefined {
  const { java, librdkafka } = votes
  votes.java = votes.librdkafka = 0
  return librdkafka > java ? 'librdkafka' : java > 0 ? 'java' : undefined
}
