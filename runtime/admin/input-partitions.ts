import type { TaskId } from '../../state/task-id.ts'
import { partitionsOf } from '../plan.ts'
import type { StageOutline } from '../setup/outline.ts'
import type { TopicPartition, Transport } from '../transport.ts'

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
