import { setTimeout as sleep } from 'node:timers/promises'
import { durationOption } from '../../core/units.ts'
import { produce } from '../input/produce.ts'
import type { Figures } from '../measure/figures.ts'
import { followCommits } from '../measure/progress.ts'
import { quantile } from '../measure/statistics.ts'
import type { Run } from '../run.ts'
import { Verifier } from '../verify/verifier.ts'

export const EVENTS_PER_SECOND = 8000
const TICK_MS = 5
const WARM_UP_SHARE = 0.25

/**
 * Sends events on a fixed schedule, after the history has shown that the contender is running. Delays count from when
 * an event was due to be sent, and a batch's deadline from when its first order was, so each is an upper bound.
 */
export async function latency(run: Run): Promise<Figures> {
  const { servers, input, workload } = run
  const { history, events, job, maxWait } = workload
  const heldMs = job === 'warehouse' ? durationOption.parse(maxWait) : 0
  const delays: number[] = []
  let startedAt = 0
  const dueAt = (event: number): number => startedAt + ((event - history) * 1000) / EVENTS_PER_SECOND

  async function sendSteadily(): Promise<void> {
    startedAt = performance.now()
    for (let sent = 0; sent < events; await sleep(TICK_MS)) {
      const due = Math.min(events, Math.floor(((performance.now() - startedAt) / 1000) * EVENTS_PER_SECOND))
      await produce(servers.broker, input, workload, history + sent, history + due)
      sent = due
    }
  }

  await produce(servers.broker, input, workload, 0, history)
  await run.start()
  await followCommits(run, history)
  await new Verifier(run, (order) => {
    if (order >= history + WARM_UP_SHARE * events) delays.push(performance.now() - dueAt(order) - heldMs)
  }).verify(sendSteadily)
  if (quantile(delays, 0) < 0) throw new Error(`${run.contender.label} sent a batch before its deadline.`)
  return {
    'p99 ms': quantile(delays, 0.99),
    'p50 ms': quantile(delays, 0.5),
    'max ms': quantile(delays, 1),
    'outputs timed': delays.length,
  }
}
