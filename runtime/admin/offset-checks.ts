import type { TaskRow } from '../../state/backend.ts'
import { parseMarker } from '../instance/marker.ts'
import type { StageOutline } from '../setup/outline.ts'
import type { Progress } from '../task/progress.ts'
import { type CountKind, type Counts, countName } from '../task/tally.ts'
import type { GroupOffset } from '../transport.ts'
import { nameOf } from '../transport-errors.ts'
import type { InputPartition } from './input-partitions.ts'
import { sumOf } from './reconciliation.ts'

/** One input partition. `committed` was read before MySQL and `end` after it, so a running app upsets no check. */
export interface Position extends InputPartition {
  readonly row: TaskRow | undefined
  /** Undefined before the task's first checkpoint. */
  readonly offset: number | undefined
  readonly committed: GroupOffset | undefined
  readonly end: number
}

export type TaskSpan = readonly [from: Pick<Progress, 'inputs' | 'counts'>, to: Pick<Progress, 'inputs' | 'counts'>]

export function unreadOf({ offset, committed, end }: Position): number {
  return Math.max(0, end - (offset ?? committed?.offset ?? 0))
}

/** Every offset that a task went past was read, held no record, or was jumped over on an operator's word. */
export function spanImbalances(task: string, [from, to]: TaskSpan): string[] {
  return Object.entries(to.inputs).flatMap(([topic, { offset }]) => {
    const grown = (kind: CountKind): number =>
      (to.counts[countName(kind, topic)] ?? 0) - (from.counts[countName(kind, topic)] ?? 0)
    const covered = offset - (from.inputs[topic]?.offset ?? 0)
    const known = grown('read') + grown('gaps') + grown('moved')
    return covered === known
      ? []
      : `Task ${task} went past ${covered} offsets of "${topic}", and accounts for ${known}.`
  })
}

export function kafkaImbalances(position: Position): string[] {
  const { row, offset = 0, committed, end } = position
  const marker = parseMarker(committed)
  const where = nameOf(position)
  if (offset > end) return [`The app is at offset ${offset} of ${where}, which ends at ${end}.`]
  if (marker?.stage !== position.stage || marker.checkpoint < (row?.checkpoint ?? 0) || marker.checkpoint === 0)
    return []
  if (marker.checkpoint === row?.checkpoint && committed?.offset === offset) return []
  return [
    `In ${where}, Kafka has offset ${committed?.offset} of checkpoint ${marker.checkpoint}, and MySQL has offset ` +
      `${offset} of checkpoint ${row?.checkpoint ?? 0}.`,
  ]
}

/** What was written to an internal topic has been read, or is still there. */
export function repartitionImbalances(
  outline: readonly StageOutline[],
  positions: readonly Position[],
  counts: Counts,
): string[] {
  const topics = outline.flatMap(({ inputs }) => inputs.filter(({ internal }) => internal).map(({ topic }) => topic))
  return topics.flatMap((topic) => {
    const [written, read] = (['written', 'read'] as const).map((kind) => counts[countName(kind, topic)] ?? 0)
    const unread = sumOf(positions.filter((each) => each.topic === topic).map(unreadOf))
    const writers = outline.filter(({ writes }) => writes.includes(topic)).map(({ name }) => name)
    // Otherwise some may still be in an outbox.
    const isCurrent = positions.every(
      ({ stage, row, committed }) =>
        !writers.includes(stage) || (parseMarker(committed)?.checkpoint ?? 0) === (row?.checkpoint ?? 0),
    )
    if (read <= written && (written - read <= unread + (counts[countName('skipped', topic)] ?? 0) || !isCurrent))
      return []
    return `${written} records were written to "${topic}" and ${read} read, with ${unread} offsets left in Kafka.`
  })
}
