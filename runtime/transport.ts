import type { Compression } from '../core/topic.ts'

export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

export interface TopicInfo {
  /** Changes when the topic is deleted and created again. */
  readonly id: string
  readonly partitions: number
  readonly replicas: number
  /** The largest record batch that the topic accepts. */
  readonly maxBatchBytes: number
  /** A compacted topic refuses null keys. */
  readonly compacted: boolean
  /** The broker keeps the producer's compression, so `maxBatchBytes` applies to the compressed size. */
  readonly keepsCompression: boolean
  /** How far ahead of the broker's clock a timestamp may be, and how far behind. Infinity where any will do. */
  readonly maxFutureMs: number
  readonly maxPastMs: number
  /** How long records are kept. Infinity where age alone deletes none. */
  readonly retentionMs: number
}

export interface PartitionOffset extends TopicPartition {
  readonly offset: number
}

export interface GroupOffset extends PartitionOffset {
  readonly metadata: string
}

/** One record batch, as `Transport.compress` returned it. */
export interface PartitionBatch extends TopicPartition {
  readonly batch: Buffer
}

export interface Fetched {
  /** Whole batches of committed data, still compressed. The first may begin before the offset asked for. */
  readonly batches: readonly Buffer[]
  /** Where the next fetch starts: past these batches, and past control batches and aborted data. */
  readonly nextOffset: number
  /** The last stable offset: the end of what can be read for now. */
  readonly stableOffset: number
}

/** One partition that a task reads. */
export interface Feed extends TopicPartition {
  readonly topicId: string
  /** The offset to fetch from, or undefined while the feed is full. Only `deliver` moves it. */
  wanted(): number | undefined
  /** Called after the first fetch even if it is empty, then whenever there is data or an offset has moved. */
  deliver(fetched: Fetched): void
  /** A `StopError`: `OFFSET_OUT_OF_RANGE`, `TOPIC_RECREATED` or `NOT_AUTHORIZED`. The feed is read no further. */
  fail(error: Error): void
}

/** Reads `read_committed`, and rides out leader changes and outages by itself. */
export interface Reader {
  add(feed: Feed): void
  /** The feed gets no call after this returns. */
  remove(feed: Feed): void
  /** A feed that was full wants data again. */
  wake(): void
}

/** One member's place in one generation of the group. */
export interface Membership {
  readonly generation: number
  readonly memberId: string
}

export interface MemberOptions {
  readonly group: string
  readonly topics: readonly string[]
  readonly sessionTimeoutMs: number
  /**
   * Awaited before every join, while the old generation can still commit; not called on `leave`. It may run again
   * and overlap itself, and never rejects. Its result reaches the leader's `assign`.
   */
  beforeJoin(): Promise<Buffer>
  /** Runs on the leader: from each member's data to each member's partitions. */
  assign(members: ReadonlyMap<string, Buffer>): Map<string, TopicPartition[]>
  joined(membership: Membership, partitions: readonly TopicPartition[]): void
}

/** Joins in the background, and joins again whenever it finds itself outside the group, until `leave`. */
export interface Member {
  /** Asks the coordinator now. Rejects with a `FencedError` unless the group is stable in this membership. */
  confirm(membership: Membership): Promise<void>
  /** Starts a rebalance. */
  rejoin(): void
  leave(): Promise<void>
}

/**
 * A transactional producer; one call at a time. A transaction is `send` (optional), `sendOffsets`, `commit`. Once
 * a call has failed, every other is refused until `init` succeeds. Only explicit refusals are retried inside.
 */
export interface TransactionalPublisher {
  /** Starts a new epoch, which aborts this id's open transaction and fences its earlier users. */
  init(): Promise<void>
  /** Keeps the order within a partition. What can never be published is a `StopError` `UNPUBLISHABLE`. */
  send(batches: readonly PartitionBatch[]): Promise<void>
  /** Rejects if any partition is refused: with a `FencedError` if the membership is out of date. */
  sendOffsets(group: string, membership: Membership, offsets: readonly GroupOffset[]): Promise<void>
  commit(): Promise<void>
}

/**
 * What the runtime needs of Kafka. Every call settles in bounded time. Failures are an `UnavailableError`, a
 * `FencedError`, a `StopError`, or a `ConfigError` for bad credentials or missing rights.
 */
export interface Transport {
  /** Fresh from the cluster. Topics that do not exist are left out, and never created by asking. */
  describeTopics(names: readonly string[]): Promise<Map<string, TopicInfo>>
  /** Creates a topic that keeps records until they are purged, unless it exists. Resolves once it is served. */
  createInternalTopic(name: string, shape: Pick<TopicInfo, 'partitions' | 'replicas' | 'maxBatchBytes'>): Promise<void>
  /** Adds partitions to a topic until it has this many. Resolves once they are served. */
  growTopic(name: string, partitions: number): Promise<void>
  /** `latest` is the high watermark. A time gives the first record at or after it, else the high watermark. */
  listOffsets(partitions: readonly TopicPartition[], at: 'earliest' | 'latest' | number): Promise<number[]>
  /** The stable read: waits out transactions that hold offsets of these partitions. */
  groupOffsets(group: string, partitions: readonly TopicPartition[]): Promise<(GroupOffset | undefined)[]>
  /** What has been committed so far. It does not wait, so an open transaction may yet move the offsets on. */
  peekGroupOffsets(group: string, partitions: readonly TopicPartition[]): Promise<(GroupOffset | undefined)[]>
  /** The ids of the members that the group has now. */
  groupMembers(group: string): Promise<string[]>
  /** Deletes the records before each offset. */
  purge(offsets: readonly PartitionOffset[]): Promise<void>
  /** Takes a batch from `BatchWriter`, and never returns a larger one. */
  compress(batch: Buffer, compression: Compression): Promise<Buffer>
  /** Makes a fetched batch readable by `BatchReader`. Throws a `StopError` `UNREADABLE_BATCH`. */
  decompress(batch: Buffer): Buffer
  readonly reader: Reader
  join(options: MemberOptions): Member
  publisher(transactionalId: string): TransactionalPublisher
  /** Ends every connection and timer, and makes calls in flight reject. It does not leave the group. */
  close(): Promise<void>
}
