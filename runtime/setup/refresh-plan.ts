import type { Plan } from '../plan.ts'
import type { Transport } from '../transport.ts'

/** Brings the plan's topics up to date. Returns whether there are more tasks to assign. */
export async function refreshPlan(transport: Transport, { topics, stages }: Plan): Promise<boolean> {
  const found = await transport.describeTopics([...topics.keys()])
  let grown = false
  for (const topic of topics.values()) {
    topic.missing = !found.has(topic.name)
    const info = found.get(topic.name) ?? topic.info
    // A broker may lag behind the one that answered last, and a topic never loses partitions.
    if (info.id === topic.info.id && info.partitions < topic.info.partitions) continue
    const widened = info.partitions > topic.info.partitions
    topic.info = info
    for (const { stage, inputs, placement } of stages.values()) {
      if (stage.grouped || !widened || !inputs.some((input) => input.topic === topic)) continue
      placement.partitions = Math.max(placement.partitions, info.partitions)
      grown = true
    }
  }
  return grown
}
