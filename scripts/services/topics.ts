import { Admin, type Broker, listOffsetsV7, metadataV12 } from '@platformatic/kafka'
import { retryUntil } from './retry-until.ts'
import { withBroker } from './with-broker.ts'

const READY_TIMEOUT_MS = 60_000

/**
 * Creates topics, given as name and partition count, with the cluster's default replication and `configs` on each.
 * Resolves once every live broker knows them and every leader serves. A topic that exists already is an error.
 */
export async function createTopics(
  brokers: readonly string[],
  topics: Readonly<Record<string, number>>,
  configs: Readonly<Record<string, string | number>> = {},
): Promise<void> {
  const names = Object.keys(topics)
  const admin = new Admin({ clientId: 'millrace-services', bootstrapBrokers: [...brokers], timeout: 30_000 })
  try {
    await admin.createTopics({
      topics: Object.entries(topics).map(([topic, partitions]) => ({ topic, partitions })),
      configs: Object.entries(configs).map(([name, value]) => ({ name, value: String(value) })),
    })
    await retryUntil(AbortSignal.timeout(READY_TIMEOUT_MS), async () => {
      const cluster = await admin.metadata({ topics: [], forceUpdate: true })
      await Promise.all([...cluster.brokers].map(([id, broker]) => expectServing(id, broker, names)))
    })
  } catch (cause) {
    throw new Error(`Cannot create ${names.join(', ')} on ${brokers.join(',')}: ${innermost(cause)}`, { cause })
  } finally {
    await admin.close()
  }
}

/** Throws unless the broker knows a leader for every partition, and answers for those it leads. */
function expectServing(id: number, broker: Broker, names: string[]): Promise<void> {
  return withBroker(broker, async (connection) => {
    const { topics } = await metadataV12.api.async(connection, names, false)
    const led = topics.map(({ name, partitions }) => ({
      name: name ?? '',
      partitions: partitions
        .filter(({ leaderId }) => leaderId === id)
        .map(({ partitionIndex }) => ({ partitionIndex, currentLeaderEpoch: -1, timestamp: -1n })),
    }))
    await listOffsetsV7.api.async(connection, -1, 0, led)
  })
}

/** The client wraps the broker's answer in several layers that each say only that something failed. */
function innermost(error: unknown): string {
  if (error instanceof AggregateError && error.errors.length > 0) return innermost(error.errors.at(-1))
  return error instanceof Error ? error.message : String(error)
}
