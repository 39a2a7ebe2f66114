import { taskName } from '../../state/backend.ts'
import type { Instance } from './instance.ts'

/** Hands operators' commands to the tasks that own their keys. */
export async function pollCommands(instance: Instance): Promise<void> {
  const commands = Map.groupBy(await instance.host.backend.readCommands(), taskName)
  for (const { id, task } of instance.seats.working) task.offer(commands.get(taskName(id)) ?? [])
  if (commands.size > 0) instance.wake()
}

/** Notices new partitions and ones without a leader, and keeps the lag of feeds that are not fetching up to date. */
export async function pollKafka(instance: Instance): Promise<void> {
  await instance.refresh()
  const feeds = instance.seats.all.flatMap(({ task }) => task?.feeds ?? []).filter(({ input }) => !input.topic.missing)
  if (feeds.length === 0) return
  const ends = await instance.host.transport.listOffsets(feeds, 'latest')
  for (const [at, feed] of feeds.entries()) feed.end = Math.max(feed.end, ends[at])
}

/** Returns a chore that deletes the checkpointed records of internal topics. */
export function purger(instance: Instance): () => Promise<void> {
  const purged = new Map<string, number>()
  return async () => {
    const offsets = instance.seats.working
      .flatMap(({ stagePlan, inputs, id: { partition } }) =>
        stagePlan.inputs
          .filter(({ step, topic }) => step.internal && inputs[topic.name].topicId === topic.info.id)
          .map(({ topic }) => ({ topic: topic.name, partition, offset: inputs[topic.name].offset })),
      )
      .filter(({ topic, partition, offset }) => offset !== (purged.get(`${topic} ${partition}`) ?? 0))
    if (offsets.length > 0) await instance.host.transport.purge(offsets)
    for (const { topic, partition, offset } of offsets) purged.set(`${topic} ${partition}`, offset)
  }
}
