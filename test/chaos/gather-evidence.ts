import type { Evidence, Logged, LoggedRequest } from './checker/evidence.ts'
import { APP, TOPICS } from './job.ts'
import { readTopic } from './read-topic.ts'
import type { Servers } from './servers.ts'
import { storedCounts } from './task-rows.ts'

/** Call it once the job has nothing left to do. */
export async function gatherEvidence(servers: Servers, requests: readonly LoggedRequest[]): Promise<Evidence> {
  const batches = await readTopic(servers, TOPICS.batches, 'READ_COMMITTED')
  const amendments = await readTopic(servers, TOPICS.amendments, 'READ_COMMITTED')
  const rows = await servers.select<{ origin: string; record_value: Buffer | null }>(
    `SELECT origin, record_value FROM millrace_dead_letters WHERE app = '${APP}'`,
  )
  return {
    requests,
    batches,
    amendments,
    deadLetters: await readTopic(servers, TOPICS.deadLetters, 'READ_COMMITTED'),
    aborted: {
      batches: await readAborted(servers, TOPICS.batches, batches),
      amendments: await readAborted(servers, TOPICS.amendments, amendments),
    },
    deadLetterRows: rows.map(({ origin, record_value }) => ({
      ...JSON.parse(origin),
      value: record_value?.toString('latin1') ?? null,
    })),
    counts: await storedCounts(servers, APP),
  }
}

async function readAborted(servers: Servers, topic: string, committed: readonly Logged[]): Promise<Logged[]> {
  const place = ({ partition, offset }: Logged): string => `${partition}@${offset}`
  const visible = new Set(committed.map(place))
  return (await readTopic(servers, topic, 'READ_UNCOMMITTED')).filter((record) => !visible.has(place(record)))
}
