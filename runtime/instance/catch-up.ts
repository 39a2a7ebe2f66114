import { sleep } from '../../core/clock.ts'
import { partitionsOf, type StagePlan, upstreamOf } from '../plan.ts'
import type { Task } from '../task/task.ts'
import type { Host } from './host.ts'

const LONGEST_POLL_MS = 250

/**
 * Finds the offsets that these tasks must reach to have processed all input that exists now. For input that is still
 * in an earlier stage, it first waits until that stage, on whichever instance, has published it.
 */
export async function setBarriers(host: Host, stagePlan: StagePlan, tasks: readonly Task[]): Promise<void> {
  const { plan, transport, clock, tuning } = host
  const time = clock.now()
  for (const { inputs } of upstreamOf(plan, stagePlan)) {
    const partitions = inputs.flatMap(({ topic }) => partitionsOf(topic.name, topic.info.partitions))
    const ends = await transport.listOffsets(partitions, 'latest')
    let waiting = partitions.map((partition, at) => ({ ...partition, end: ends[at] })).filter(({ end }) => end > 0)
    for (let pollMs = tuning.probeMs; waiting.length > 0; pollMs = Math.min(1.5 * pollMs, LONGEST_POLL_MS)) {
      const committed = await transport.peekGroupOffsets(plan.app, waiting)
      waiting = waiting.filter(({ end }, at) => (committed[at]?.offset ?? 0) < end)
      if (waiting.length > 0) await sleep(clock, pollMs)
      if (tasks.every(({ closed }) => closed)) return
    }
  }
  const ends = await transport.listOffsets(
    tasks.flatMap(({ feeds }) => feeds),
    'latest',
  )
  for (const task of tasks) task.setBarrier(time, ends.splice(0, task.feeds.length))
}
