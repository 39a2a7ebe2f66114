import { Consumer, FetchIsolationLevels } from '@platformatic/kafka'

export interface Stored {
  readonly key: string | null
  readonly value: string | null
  readonly timestamp: number
  readonly headers: (string | null)[][]
}

const CONTROL = 0x20
const LOG_APPEND_TIME = 0x08

const text = (bytes: Buffer | null | undefined): string | null => bytes?.toString() ?? null

/** What a topic has committed so far, partition by partition, through a client that shares no code with Millrace. */
export async function readTopic(brokers: readonly string[], topic: string): Promise<Stored[]> {
  const consumer = new Consumer({ clientId: 'millrace-tests', bootstrapBrokers: [...brokers], groupId: 'unused' })
  const found: Stored[] = []
  try {
    const { id: topicId, partitions } = (await consumer.metadata({ topics: [topic] })).topics.get(topic)!
    for (const [partition, { leader }] of partitions.entries()) {
      for (let fetchOffset = 0n, more = true; more; ) {
        const wanted = {
          partition,
          fetchOffset,
          partitionMaxBytes: 2 ** 22,
          currentLeaderEpoch: -1,
          lastFetchedEpoch: -1,
        }
        const { responses } = await consumer.fetch({
          node: leader,
          topics: [{ topicId, partitions: [wanted] }],
          maxWaitTime: 0,
          isolationLevel: FetchIsolationLevels.READ_COMMITTED,
        })
        const batches = responses[0]?.partitions[0]?.records ?? []
        more = batches.length > 0
        for (const { attributes, firstOffset, lastOffsetDelta, firstTimestamp, maxTimestamp, records } of batches) {
          fetchOffset = firstOffset + BigInt(lastOffsetDelta + 1)
          for (const { key, value, timestampDelta, headers } of attributes & CONTROL ? [] : records) {
            const timestamp = Number(attributes & LOG_APPEND_TIME ? maxTimestamp : firstTimestamp + timestampDelta)
            found.push({
              key: text(key),
              value: text(value),
              timestamp,
              headers: headers.map((pair) => pair.map(text)),
            })
          }
        }
      }
    }
    return found
  } finally {
    await consumer.close(true)
  }
}
