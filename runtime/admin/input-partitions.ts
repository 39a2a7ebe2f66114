import type { TaskRow } from '../../state/backend.ts'
import { type TaskId, taskName } from '../../state/task-id.ts'
import { partitionsOf } from '../plan.ts'
import type { StageOutline } from '../setup/outline.ts'
import { readStart } from '../setup/start-position.ts'
import { parseProgress } from '../task/progress.ts'
import type { TopicPartition, Transport } from '../transport.ts'
import type { Servers } from './admin-host.ts'

/** One partition of a stage's input, as Kafka has it now. */
export interface InputPartition extends TopicPartition, TaskId {
  readonly topicId: string
  readonly internal: boolean
  readonly table?: boolean
}

/** A topic that has been deleted has none. */
export async function inputPartitions(
  transport: Transport,
  outline: readonly StageOutline[],
): Promise<InputPartition[]> {
  const topics = await transport.describeTopics(outline.flatMap(({ inputs }) => inputs.map(({ topic }) => topic)))
  return outline.flatMap(({ name: stage, inputs }) =>
    inputs.flatMap(({ topic, internal, table }) => {
      const { id: topicId = '', partitions = 0 } = topics.get(topic) ?? {}
      return partitionsOf(topic, partitions).map((each) => ({ ...each, stage, topicId, internal, table }))
    }),
  )
}

/** Where each input's task would go on from. Undefined if that is in an earlier topic of the same name. */
export async function storedOffsets(
  { backend }: Servers,
  rows: readonly TaskRow[],
  inputs: readonly InputPartition[],
): Promise<(number | undefined)[]> {
  const topics = [...new Set(inputs.map(({ topic }) => topic))]
  const starts = await Promise.all(topics.map((topic) => readStart(backend, topic)))
  const progresses = new Map(rows.map((row) => [taskName(row), row.progress]))
  return inputs.map((input) => {
    const { topic, partition, topicId } = input
    const stored = parseProgress(progresses.get(taskName(input))).inputs[topic]
    if (stored) return stored.topicId === topicId ? stored.offset : undefined
    const start = starts[topics.indexOf(topic)]
    return start?.topicId === topicId ? (start.offsets[partition] ?? 0) : 0
  })
}
