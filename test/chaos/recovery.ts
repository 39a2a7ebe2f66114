import type { Violation } from './checker/evidence.ts'
import type { Fleet } from './fleet.ts'
import { PARTITIONS, TOPICS } from './job.ts'
import type { Servers } from './servers.ts'
import { storedCounts, taskRows } from './task-rows.ts'
import { waitFor } from './wait-for.ts'

/** Several times the longest chain of timeouts that a fault can set off. */
const RECOVERY_TIMEOUT_MS = 90_000
const TASKS = 2 * PARTITIONS

/** One violation for each instance that does not become ready. */
export async function awaitReady({ instances }: Fleet): Promise<Violation[]> {
  const verdicts = instances.map(async (instance): Promise<Violation[]> => {
    if (await waitFor(RECOVERY_TIMEOUT_MS, () => instance.isReady())) return []
    const failing = (await instance.failing())?.join(', ') ?? 'no answer'
    return [{ kind: 'restart', message: `${instance.name} did not become ready (${failing})` }]
  })
  return (await Promise.all(verdicts)).flat()
}

/** Under traffic, every task must go on reading. Readiness alone would not show one that is silently stuck. */
export async function awaitProgress(servers: Servers): Promise<Violation[]> {
  const reads = async (): Promise<Map<string, number>> => {
    const rows = await taskRows(servers)
    const read = (counts: Record<string, number>) =>
      counts[`read ${TOPICS.requests}`] ?? counts[`read ${TOPICS.repartition}`] ?? 0
    return new Map(rows.map(({ name, counts }) => [name, read(counts)]))
  }
  const before = await reads()
  let stuck: string[] = []
  const moved = await waitFor(RECOVERY_TIMEOUT_MS, async () => {
    const now = await reads()
    stuck = [...now].filter(([name, read]) => read <= (before.get(name) ?? 0)).map(([name]) => name)
    return now.size === TASKS && stuck.length === 0
  })
  return moved
    ? []
    : [{ kind: 'stalled', message: `Tasks read nothing more: ${stuck.join(', ') || 'some have no row'}` }]
}

/** Once the traffic has stopped, all of it must be read, every batch sealed and every outbox published. */
export async function awaitDrained(servers: Servers, requests: number): Promise<Violation[]> {
  let left = {}
  const drained = await waitFor(RECOVERY_TIMEOUT_MS, async () => {
    const counts = await storedCounts(servers)
    const [waiting] = await servers.select<Record<string, number>>(`SELECT
      (SELECT COUNT(*) FROM millrace_deadlines) AS deadlines, (SELECT COUNT(*) FROM millrace_outbox) AS outboxes`)
    left = {
      requests: requests - counts[`read ${TOPICS.requests}`],
      repartitioned: counts[`written ${TOPICS.repartition}`] - counts[`read ${TOPICS.repartition}`],
      ...waiting,
    }
    return Object.values<number>(left).every((count) => count <= 0)
  })
  return drained ? [] : [{ kind: 'stalled', message: `The job left work undone: ${JSON.stringify(left)}` }]
}
