import { createAPI, fetchV13, type Reader } from '@platformatic/kafka'
import { MIB } from '../../core/units.ts'
import type { Request } from './broker-connection.ts'
import { partitionKey } from './by-topic.ts'
import type { AbortedTransaction } from './committed-batches.ts'

export interface FetchTarget {
  readonly topicId: string
  readonly partition: number
  readonly leaderEpoch: number
  readonly offset: number
}

export interface FetchedPartition {
  readonly errorCode: number
  readonly stableOffset: number
  readonly aborted: readonly AbortedTransaction[]
  /** Record batches as the log holds them. The last may be cut short. */
  readonly records: Buffer
}

export interface FetchBody {
  readonly throttleTimeMs: number
  readonly errorCode: number
  /** By the `partitionKey` of topic id and partition. */
  readonly partitions: ReadonlyMap<string, FetchedPartition>
}

const PARTITION_BYTES = MIB
const FETCH_BYTES = 8 * MIB
const READ_COMMITTED = 1
const NO_SESSION = { id: 0, epoch: -1 }

function readPartition(reader: Reader): FetchedPartition {
  const errorCode = reader.readInt16()
  const stableOffset = Number(reader.skip(8).readInt64())
  const aborted = reader.skip(8).readArray(() => ({
    producerId: Number(reader.readInt64()),
    firstOffset: Number(reader.readInt64()),
  }))
  return { errorCode, stableOffset, aborted, records: reader.skip(4).readBytes() }
}

/** Skips the session id, and each partition's high watermark, log start and preferred replica. */
function readBody(_correlationId: number, _key: number, _version: number, reader: Reader): FetchBody {
  const throttleTimeMs = reader.readInt32()
  const errorCode = reader.readInt16()
  const partitions = new Map<string, FetchedPartition>()
  reader.skip(4).readArray(() => {
    const topicId = reader.readUUID()
    reader.readArray(() => partitions.set(partitionKey(topicId, reader.readInt32()), readPartition(reader)))
  })
  return { throttleTimeMs, errorCode, partitions }
}

const api = createAPI<Parameters<typeof fetchV13.createRequest>, FetchBody>(
  fetchV13.api.key,
  fetchV13.api.version,
  fetchV13.createRequest,
  readBody,
)

/** A Fetch whose answer leaves the records undecoded. The broker fills it in the order of `targets`. */
export function fetchRequest(targets: readonly FetchTarget[], waitMs: number): Request<FetchBody> {
  const topics: fetchV13.FetchRequestTopic[] = []
  for (const { topicId, partition, leaderEpoch, offset } of targets) {
    if (topics.at(-1)?.topicId !== topicId) topics.push({ topicId, partitions: [] })
    topics[topics.length - 1].partitions.push({
      partition,
      currentLeaderEpoch: leaderEpoch,
      fetchOffset: BigInt(offset),
      lastFetchedEpoch: -1,
      partitionMaxBytes: PARTITION_BYTES,
    })
  }
  return (to) => api.async(to, waitMs, 1, FETCH_BYTES, READ_COMMITTED, NO_SESSION.id, NO_SESSION.epoch, topics, [], '')
}
