import type { Servers } from '../../bench/servers.ts'
import type { Figure } from './figure.ts'
import { Job, NO_DEADLINES } from './job.ts'
import { loadOrders, PARTITIONS } from './orders.ts'

const STOPS = [
  { name: 'a graceful stop', signal: 'SIGTERM', limit: 1000 },
  { name: 'kill -9', signal: 'SIGKILL', limit: 15_000 },
] as const
const TASKS = 2 * PARTITIONS
/** Enough orders to reach every partition of both stages. */
const PROBE = 120
const POLL_MS = 10

/**
 * Two instances share `keys` open batches, and the older is stopped with orders in flight. The time runs from the signal
 * until the other has checkpointed, in both stages, orders for stored keys that were sent after the process ended.
 */
export async function* takeover(servers: Servers, keys: number, rounds: number): AsyncGenerator<Figure> {
  const input = await loadOrders(servers, `takeover-${keys}`, keys, keys)
  const job = new Job(servers, input, NO_DEADLINES)
  try {
    let owner = await job.start()
    await job.reach(keys)
    await job.checkOpenBatches(keys)
    for (const { name, signal, limit } of STOPS) {
      const timesMs: number[] = []
      while (timesMs.length < rounds) {
        const pair = [owner, await job.start()]
        const sharing = async () =>
          (await Promise.all(pair.map((each) => each.runningTasks()))).filter((count) => count === TASKS / 2).length
        await job.reach(pair.length, sharing)
        await input.add(PROBE)
        const signalledAt = performance.now()
        await owner.end(signal)
        await input.add(PROBE)
        await job.reach(input.records, undefined, POLL_MS)
        timesMs.push(performance.now() - signalledAt)
        owner = pair[1]
      }
      const what = `processing again after ${name}, ${keys} keys, worst of ${timesMs.map(Math.ceil).join(', ')}`
      yield { what, value: Math.max(...timesMs), limit, unit: 'ms' }
    }
  } finally {
    await job.close()
  }
}
