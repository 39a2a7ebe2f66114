import type { TaskRow } from '../../state/backend.ts'
import type { TaskId } from '../../state/task-id.ts'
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
}

/** A topic that has been deleted has none. */
export async function inputPartitions(
  transport: Transport,
  outline: readonly StageOutline[],
): Promise<InputPartition[]> {
  const topics = await transport.describeTopics(outline.flatMap(({ inputs }) => inputs.map(({ topic }) => topic)))
  return outline.flatMap(({ name: stage, inputs }) =>
    inputs.flatMap(({ topic, internal }) => {
      const { id: topicId = '', partitions = 0 } = topics.get(topic) ?? {}
      return partitionsOf(topic, partitions).map((each) => ({ ...each, stage, topicId, internal }))
    }),
  )
}

/** Where its task would go on from. Undefined if that is in an earlier topic of the same name. */
export async function storedOffset(
  { backend }: Servers,
  rows: readonly TaskRow[],
  input: InputPartition,
): Promise<number | undefined> {
  const { stage, topic, partition, topicId } = input
  const stored = parseProgress(rows.find((row) => row.stage === stage && row.partition === partition)?.progress).inputs[
    topic
  ]
  if (stored) return stored.topicId === topicId ? stored.offset : undefined
  const start = await readStart(backend, topic)
  return start?.topicId === topicId ? (start.offsets[partition] ?? 0) : 0
}
