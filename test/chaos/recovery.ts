import { isDeepStrictEqual } from 'node:util'
import type { Violation } from './checker/evidence.ts'
import { APPS, EXAMPLES } from './examples.ts'
import type { Fleet } from './fleet.ts'
import { PARTITIONS } from './job.ts'
import type { Servers } from './servers.ts'
import { storedCounts, taskRows } from './task-rows.ts'
import { waitFor } from './wait-for.ts'

/** Several times the longest chain of timeouts that a fault can set off. */
const RECOVERY_TIMEOUT_MS = 90_000
const WAREHOUSE_STAGES = 2
const TASKS = PARTITIONS * (WAREHOUSE_STAGES + EXAMPLES.flatMap(({ stages }) => stages).length)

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
    const rows = (await Promise.all(APPS.map((app) => taskRows(servers, app)))).flat()
    const read = (counts: Record<string, number>) =>
      Object.entries(counts).find(([name]) => name.startsWith('read '))?.[1] ?? 0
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

/** Once the traffic has stopped, each record of the app's input must be read, no deadline left and every outbox published. */
export async function awaitDrained(
  servers: Servers,
  app: string,
  topic: string,
  records: number,
): Promise<Violation[]> {
  let left = {}
  const drained = await waitFor(RECOVERY_TIMEOUT_MS, async () => {
    const counts = await storedCounts(servers, app)
    const [waiting] = await servers.select<Record<string, number>>(`SELECT
      (SELECT COUNT(*) FROM millrace_deadlines JOIN millrace_stores ON id = store_id WHERE app = '${app}') AS deadlines,
      (SELECT COUNT(*) FROM millrace_outbox WHERE app = '${app}') AS outboxes`)
    const repartitions = Object.entries(counts).flatMap(([name, written]) => {
      const internal = /^written (.+\.repartition)$/.exec(name)?.[1]
      return internal ? [[internal, written - (counts[`read ${internal}`] ?? 0)]] : []
    })
    const kept = Object.entries(counts).filter(([name]) => name.startsWith('waiting '))
    left = {
      [topic]: records - (counts[`read ${topic}`] ?? 0),
      ...Object.fromEntries([...repartitions, ...kept]),
      ...waiting,
    }
    // A deadline that fired between the two queries may have made more work.
    const steady = isDeepStrictEqual(counts, await storedCounts(servers, app))
    return steady && Object.values<number>(left).every((count) => count <= 0)
  })
  return drained ? [] : [{ kind: 'stalled', message: `${app} left work undone: ${JSON.stringify(left)}` }]
}
