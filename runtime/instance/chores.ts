import { idPages } from '../../state/dead-letter.ts'
import { taskName } from '../../state/task-id.ts'
import { readControls } from '../setup/controls.ts'
import type { Instance } from './instance.ts'

/** Hands operators' commands, redrives and controls to the tasks that own them. Returns whether any has letters to look at. */
export async function pollCommands(instance: Instance): Promise<boolean> {
  const { backend, plan } = instance.host
  const before = JSON.stringify(plan.controls)
  plan.controls = await readControls(backend)
  if (JSON.stringify(plan.controls) !== before) instance.wake()
  const commands = Map.groupBy(await backend.readCommands(), taskName)
  const asked = new Set((await backend.deadLetters.readAsked()).map(taskName))
  for (const seat of instance.seats.all) seat.offer(commands.get(taskName(seat.id)) ?? [])
  const { working } = instance.seats
  for (const { id, task } of working) {
    task.commands.offer(commands.get(taskName(id)) ?? [])
    task.holds.offer(asked.has(taskName(id)))
  }
  const due = working.some(({ task }) => task.lettersDue && !task.stop)
  if (commands.size > 0 || due) instance.wake()
  return due
}

/** Each instance asks for its own tasks' letters, so that one turn of the schedule is one attempt. */
export async function redriveOwn({ host, seats }: Instance, maxAttempts: number): Promise<void> {
  const { deadLetters } = host.backend
  const open = { states: ['open'], attemptsBelow: maxAttempts, failedBy: host.clock.now() } as const
  for (const { id: task } of seats.working) {
    for await (const ids of idPages(deadLetters, { ...open, task })) await deadLetters.askRedrive(ids)
  }
}

/** Notices new partitions and ones without a leader, and keeps the lag of feeds that are not fetching up to date. */
export async function pollKafka(instance: Instance): Promise<void> {
  await instance.refresh()
  const feeds = instance.seats.all.flatMap(({ task }) => task?.feeds ?? []).filter(({ input }) => !input.topic.missing)
  if (feeds.length === 0) return
  const ends = await instance.host.transport.listOffsets(feeds, 'latest')
  for (const [at, feed] of feeds.entries()) feed.end = Math.max(feed.end, ends[at])
}

export function shareTraffic({ traffic, host }: Instance): Promise<void> {
  return traffic.share(host.backend, Math.floor(host.clock.now()))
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
