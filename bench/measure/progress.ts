import { offsetFetchV8 } from '@platformatic/kafka'
import { retryUntil } from '../../scripts/services/retry-until.ts'
import type { Run } from '../run.ts'
import { sum } from './statistics.ts'
import { cpuSeconds, storageBytesWritten } from './usage.ts'

const COORDINATOR_WAIT_MS = 60_000

/** Running totals at the moment when a commit was seen. */
export interface Commit {
  readonly seconds: number
  /** Events committed by the stage that reads the input. */
  readonly first: number
  /** Events committed by the stage that writes the output, which may be the same one. */
  readonly last: number
  readonly appCpu: number
  readonly mysqlCpu: number
  readonly brokerCpu: number
  readonly mysqlBytes: number
}

async function committedOffsets({ servers, group, input }: Run): Promise<{ input: number; repartition: number }> {
  const offsets = { input: 0, repartition: 0 }
  // A new broker has no group coordinator until the first contender asks for one.
  await retryUntil(AbortSignal.timeout(COORDINATOR_WAIT_MS), async () => {
    // Not a stable read, which would wait for open transactions.
    const { groups } = await offsetFetchV8.api.async(servers.broker, [{ groupId: group, memberEpoch: -1 }], false)
    for (const { name, partitions } of groups[0].topics) {
      const total = sum(partitions.map(({ committedOffset }) => Math.max(0, Number(committedOffset))))
      offsets[name === input ? 'input' : 'repartition'] += total
    }
  })
  return offsets
}

/** Watches the group's offsets until every stage has passed `events`, and returns the start and each commit after it. */
export async function followCommits(run: Run, events: number): Promise<Commit[]> {
  const { kafka, mysql } = run.servers
  const repartitions = !run.workload.keyed && run.contender.repartitions
  const commits: Commit[] = []
  const startedAt = performance.now()
  let before: string | undefined
  await run.until(async () => {
    const { input: first, repartition } = await committedOffsets(run)
    const last = repartitions ? repartition : first
    const missing = `${first} of ${events} events are read, and ${last} are through`
    if (missing !== before) {
      commits.push({
        seconds: (performance.now() - startedAt) / 1000,
        first,
        last,
        appCpu: cpuSeconds(...run.pids),
        mysqlCpu: cpuSeconds(mysql.pid),
        brokerCpu: cpuSeconds(kafka.nodes[0].pid),
        mysqlBytes: storageBytesWritten(mysql.pid),
      })
    }
    before = missing
    return Math.min(first, last) < events ? missing : undefined
  })
  return commits
}
