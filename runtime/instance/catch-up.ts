import { sleep } from '../../core/clock.ts'
import { awaitedBy, partitionsOf, type StagePlan, upstreamOf } from '../plan.ts'
import { TICK_MS } from '../task/schedule.ts'
import type { Task } from '../task/task.ts'
import type { TopicPartition } from '../transport.ts'
import type { Host } from './host.ts'

const LONGEST_POLL_MS = 250
const WARN_AFTER_MS = 30_000

/**
 * Finds the offsets that these tasks must reach to have processed all input that exists now. For input that is still
 * in an earlier stage, it first waits until that stage, on whichever instance, has published it. Tasks that have
 * just been opened wait for their tables instead.
 */
export async function setBarriers(host: Host, stagePlan: StagePlan, tasks: readonly Task[]): Promise<void> {
  const { plan, transport, clock } = host
  const time = clock.now()
  const wanted = (): boolean => !tasks.every(({ closed }) => closed)
  const starting = tasks.filter(({ awaitsTables }) => awaitsTables)
  const earlier = starting.length > 0 ? awaitedBy(plan, stagePlan) : upstreamOf(plan, stagePlan)
  for (const { inputs } of earlier) {
    await awaitPublished(
      host,
      inputs.flatMap(({ topic }) => partitionsOf(topic.name, topic.info.partitions)),
      wanted,
    )
  }
  for (const task of starting) task.awaitsTables = false
  if (starting.length > 0 || !wanted()) return
  const ends = await transport.listOffsets(
    tasks.flatMap(({ feeds }) => feeds),
    'latest',
  )
  for (const task of tasks) task.setBarrier(time, ends.splice(0, task.feeds.length))
}

/** Waits until the group has committed all that these partitions hold now. */
async function awaitPublished(host: Host, partitions: readonly TopicPartition[], wanted: () => boolean): Promise<void> {
  const { plan, transport, clock, tuning, logger } = host
  let warnAt = clock.now() + WARN_AFTER_MS
  let waiting = partitions.map((partition) => ({ ...partition, end: Infinity }))
  for (let pollMs = tuning.probeMs; wanted(); pollMs = Math.min(1.5 * pollMs + TICK_MS, LONGEST_POLL_MS)) {
    // A log that was recreated or cut back may never reach the end that it had, so a long wait looks again.
    if (waiting[0].end === Infinity || pollMs === LONGEST_POLL_MS) {
      const ends = await transport.listOffsets(waiting, 'latest')
      for (const [at, each] of waiting.entries()) each.end = Math.min(each.end, ends[at])
    }
    const committed = await transport.peekGroupOffsets(plan.app, waiting)
    waiting = waiting.filter(({ end }, at) => (committed[at]?.offset ?? 0) < end)
    if (waiting.length === 0) return
    if (clock.now() >= warnAt) {
      logger.warn(
        { waiting: waiting.slice(0, 10) },
        'Idle deadlines, windows or joins are held until these partitions have been processed',
      )
      warnAt = Infinity
    }
    await sleep(clock, pollMs)
  }
}
