import { Consumer, FetchIsolationLevels } from '@platformatic/kafka'
import { retryUntil } from '../../scripts/services/retry-until.ts'
import type { Logged } from './checker/evidence.ts'
import { PARTITIONS } from './job.ts'
import type { Servers } from './servers.ts'

/** Outlasts a transaction that is left to time out. */
const READ_TIMEOUT_MS = 90_000
const [LOG_APPEND_TIME, CONTROL] = [0x08, 0x20]

/** Reads a topic with the plain client, up to each partition's high watermark. Throws if it cannot get that far. */
export async function readTopic(
  servers: Servers,
  topic: string,
  isolation: 'READ_COMMITTED' | 'READ_UNCOMMITTED',
): Promise<Logged[]> {
  const consumer = new Consumer({ clientId: 'chaos', groupId: 'chaos', bootstrapBrokers: servers.kafka.brokers })
  const records: Logged[] = []

  async function readPartition(partition: number): Promise<void> {
    let next = 0n
    await retryUntil(AbortSignal.timeout(READ_TIMEOUT_MS), async () => {
      const { leader, topicId } = await servers.leaderOf(topic, partition)
      for (;;) {
        const from = next
        const wanted = { partition, fetchOffset: from, currentLeaderEpoch: -1, lastFetchedEpoch: -1 }
        const { responses } = await consumer.fetch({
          node: leader.id,
          topics: [{ topicId, partitions: [{ ...wanted, partitionMaxBytes: 1 << 20 }] }],
          isolationLevel: FetchIsolationLevels[isolation],
          maxWaitTime: 100,
        })
        const [answer] = responses[0].partitions
        for (const batch of answer.records ?? []) {
          next = batch.firstOffset + BigInt(batch.lastOffsetDelta + 1)
          if (batch.attributes & CONTROL) continue
          const appended = batch.attributes & LOG_APPEND_TIME
          for (const { offsetDelta, timestampDelta, key, value, headers } of batch.records) {
            records.push({
              partition,
              offset: Number(batch.firstOffset) + offsetDelta,
              timestamp: Number(appended ? batch.maxTimestamp : batch.firstTimestamp + timestampDelta),
              key: key?.toString('latin1') ?? null,
              value: value?.toString('latin1') ?? null,
              headers: Object.fromEntries(headers.map((header) => header.map(String))),
            })
          }
        }
        if (next >= answer.highWatermark) return
        if (next === from) throw new Error(`An open transaction holds up ${topic}/${partition} at offset ${next}.`)
      }
    })
  }

  try {
    for (let partition = 0; partition < PARTITIONS; partition++) await readPartition(partition)
    return records
  } finally {
    await consumer.close(true)
  }
}
