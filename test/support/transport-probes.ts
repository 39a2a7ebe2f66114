import { NO_HEADERS } from '../../core/headers.ts'
import { BatchReader, BatchWriter, type OutgoingRecord, type RawRecord } from '../../runtime/record-batch.ts'
import type {
  Feed,
  Fetched,
  Member,
  Membership,
  PartitionBatch,
  TopicPartition,
  TransactionalPublisher,
  Transport,
} from '../../runtime/transport.ts'

export const TIMESTAMP = 1_700_000_000_000

/** Text stands for a record with that value. */
export function batchOf(...records: (string | Partial<OutgoingRecord>)[]): Buffer {
  const writer = new BatchWriter()
  for (const record of records) {
    const given = typeof record === 'string' ? { value: record } : record
    writer.append({ key: 'key', value: null, timestamp: TIMESTAMP, headers: NO_HEADERS, ...given })
  }
  return writer.finish()
}

export function recordsOf(batch: Buffer): RawRecord[] {
  const reader = new BatchReader(batch)
  const records: RawRecord[] = []
  for (let record = reader.next(); record; record = reader.next()) records.push(record)
  return records
}

export async function readyPublisher(
  transport: Transport,
  id: string = crypto.randomUUID(),
): Promise<TransactionalPublisher> {
  const publisher = transport.publisher(id)
  await publisher.init()
  return publisher
}

export async function publish(publisher: TransactionalPublisher, ...batches: PartitionBatch[]): Promise<void> {
  await publisher.send(batches)
  await publisher.commit()
}

/** A feed that keeps all it is given. */
export class RecordingFeed implements Feed {
  readonly topic: string
  readonly partition: number
  readonly topicId: string
  readonly deliveries: Fetched[] = []
  readonly records: RawRecord[] = []
  readonly failures: Error[] = []
  offset: number
  full = false
  /** Makes the feed full after each delivery of records. */
  fillsUp = false
  readonly #transport: Transport

  constructor(transport: Transport, { topic, partition }: TopicPartition, topicId: string, offset = 0) {
    this.#transport = transport
    this.topic = topic
    this.partition = partition
    this.topicId = topicId
    this.offset = offset
  }

  get values(): string[] {
    return this.records.map(({ value }) => String(value))
  }

  wanted(): number | undefined {
    return this.full ? undefined : this.offset
  }

  deliver(fetched: Fetched): void {
    this.deliveries.push(fetched)
    for (const batch of fetched.batches) {
      for (const record of recordsOf(this.#transport.decompress(batch))) {
        if (record.offset >= this.offset) this.records.push(record)
      }
    }
    this.offset = fetched.nextOffset
    if (this.fillsUp && fetched.batches.length > 0) this.full = true
  }

  fail(error: Error): void {
    this.failures.push(error)
  }
}

/** Adds a feed to the transport's reader. */
export async function follow(
  transport: Transport,
  source: TopicPartition,
  state: Partial<Pick<RecordingFeed, 'offset' | 'full' | 'fillsUp'>> = {},
): Promise<RecordingFeed> {
  const { id } = (await transport.describeTopics([source.topic])).get(source.topic)!
  const feed = Object.assign(new RecordingFeed(transport, source, id), state)
  transport.reader.add(feed)
  return feed
}

/** A group member that keeps all it is told. As leader, it deals the partitions out in the order of the names. */
export class RecordingMember {
  readonly member: Member
  readonly joins: { membership: Membership; partitions: readonly TopicPartition[] }[] = []
  preparations = 0
  beforeJoin: () => Promise<void> = async () => {}

  constructor(
    transport: Transport,
    group: string,
    name: string,
    partitions: readonly TopicPartition[],
    sessionTimeoutMs = 6000,
  ) {
    this.member = transport.join({
      group,
      topics: [...new Set(partitions.map(({ topic }) => topic))],
      sessionTimeoutMs,
      beforeJoin: async () => {
        this.preparations++
        await this.beforeJoin()
        return Buffer.from(name)
      },
      assign(members) {
        const ids = [...members].sort(([, a], [, b]) => a.compare(b)).map(([id]) => id)
        return new Map(ids.map((id, seat) => [id, partitions.filter((_, index) => index % ids.length === seat)]))
      },
      joined: (membership, assigned) => void this.joins.push({ membership, partitions: assigned }),
    })
  }

  get membership(): Membership {
    return this.joins.at(-1)!.membership
  }

  /** The partition numbers of the last assignment. */
  get owned(): number[] | undefined {
    return this.joins.at(-1)?.partitions.map(({ partition }) => partition)
  }
}
