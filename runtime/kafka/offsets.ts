import { deleteRecordsV2, listOffsetsV7, offsetFetchV8 } from '@platformatic/kafka'
import { UnavailableError } from '../../core/errors.ts'
import type { GroupOffset, PartitionOffset, TopicPartition } from '../transport.ts'
import { nameOf, offsetsUnstable } from '../transport-errors.ts'
import { byTopic, partitionKey } from './by-topic.ts'
import type { Channel } from './channel.ts'
import type { Cluster } from './cluster.ts'
import { Coordinator } from './coordinator.ts'
import { Leaders } from './leaders.ts'
import { refusalError, throwWorst } from './setback.ts'
import { REPLICATION_TIMEOUT_MS, SLOW_REQUEST_TIMEOUT_MS, STABLE_READ_MS } from './timings.ts'

const SPECIAL_TIMES = { latest: -1, earliest: -2 } as const
const CONSUMER = -1
const READ_UNCOMMITTED = 0

function check(refusals: readonly string[], action: string, partitions: readonly TopicPartition[]): void {
  if (refusals.length === 0) return
  const topics = [...new Set(partitions.map(({ topic }) => `"${topic}"`))].join(', ')
  throwWorst([...new Set(refusals)].map((refusal) => refusalError(refusal, `${action} ${topics}`)))
}

/** Brokers refuse a request that names a partition twice. */
function distinct<Item extends TopicPartition>(items: readonly Item[]): Item[] {
  return [...new Map(items.map((item) => [partitionKey(item.topic, item.partition), item])).values()]
}

/** The calls that read or move offsets outside a transaction. */
export class Offsets {
  readonly #cluster: Cluster
  readonly #leaders: Leaders
  /** A purge waits for the followers. */
  readonly #purges: Channel

  constructor(cluster: Cluster) {
    this.#cluster = cluster
    this.#leaders = new Leaders(cluster)
    this.#purges = cluster.newChannel()
  }

  async list(partitions: readonly TopicPartition[], at: 'earliest' | 'latest' | number): Promise<number[]> {
    if (typeof at !== 'number') return this.#listAt(partitions, SPECIAL_TIMES[at])
    // The ends come first, so that a record that arrives between the two requests is not skipped.
    const ends = await this.#listAt(partitions, SPECIAL_TIMES.latest)
    const found = await this.#listAt(partitions, Math.min(Math.max(0, Math.ceil(at)), Number.MAX_SAFE_INTEGER))
    return found.map((offset, index) => (offset < 0 ? ends[index] : offset))
  }

  async ofGroup(
    group: string,
    partitions: readonly TopicPartition[],
    stable: boolean,
  ): Promise<(GroupOffset | undefined)[]> {
    const { lifetime, lookups } = this.#cluster
    const coordinator = new Coordinator(this.#cluster, 'group', group)
    const topics = byTopic(distinct(partitions), ({ partition }) => partition).map(({ name, partitions }) => ({
      name,
      partitionIndexes: partitions,
    }))
    let unstableSince: number | undefined
    const answer = await lifetime.persist(async () => {
      const { body, refusals } = await coordinator.ask(lookups, (to) =>
        offsetFetchV8.api.async(to, [{ groupId: group, memberEpoch: -1, topics }], stable),
      )
      if (refusals.includes('UNSTABLE_OFFSET_COMMIT')) {
        unstableSince ??= performance.now()
        if (performance.now() - unstableSince >= STABLE_READ_MS) throw offsetsUnstable(group)
      }
      check(refusals, `read the offsets of group "${group}" in`, partitions)
      return body.groups[0]
    })
    const found = new Map<string, GroupOffset>()
    for (const { name: topic, partitions } of answer.topics) {
      for (const { partitionIndex: partition, committedOffset, metadata } of partitions) {
        const committed = { topic, partition, offset: Number(committedOffset), metadata: metadata ?? '' }
        if (committed.offset >= 0) found.set(partitionKey(topic, partition), committed)
      }
    }
    return partitions.map(({ topic, partition }) => found.get(partitionKey(topic, partition)))
  }

  purge(offsets: readonly PartitionOffset[]): Promise<void> {
    // To Kafka, -1 means all records.
    const wanted = distinct(offsets.filter(({ offset }) => offset > 0).sort((a, b) => a.offset - b.offset))
    return this.#cluster.lifetime.persist(() =>
      this.#leaders.each(wanted, async (address, share) => {
        const topics = byTopic(share, ({ partition, offset }) => ({
          partitionIndex: partition,
          offset: BigInt(offset),
        }))
        const { refusals } = await this.#purges.ask(
          address,
          (to) => deleteRecordsV2.api.async(to, topics, REPLICATION_TIMEOUT_MS),
          SLOW_REQUEST_TIMEOUT_MS,
        )
        check(refusals, 'delete records of', share)
      }),
    )
  }

  async #listAt(partitions: readonly TopicPartition[], time: number): Promise<number[]> {
    const { lifetime, lookups } = this.#cluster
    // A caller's object may keep its fields behind getters, which a spread would lose.
    const wanted = distinct(partitions.map(({ topic, partition }) => ({ topic, partition })))
    const found = new Map<string, number>()
    await lifetime.persist(() =>
      this.#leaders.each(wanted, async (address, share) => {
        const topics = byTopic(share, ({ partition, leader }) => ({
          partitionIndex: partition,
          currentLeaderEpoch: leader.epoch,
          timestamp: BigInt(time),
        }))
        const { body, refusals } = await lookups.ask(address, (to) =>
          listOffsetsV7.api.async(to, CONSUMER, READ_UNCOMMITTED, topics),
        )
        check(refusals, 'list the offsets of', share)
        for (const { name, partitions } of body.topics) {
          for (const { partitionIndex, offset } of partitions) {
            found.set(partitionKey(name, partitionIndex), Number(offset))
          }
        }
      }),
    )
    return partitions.map((target) => {
      const offset = found.get(partitionKey(target.topic, target.partition))
      if (offset === undefined)
        throw new UnavailableError('KAFKA_UNAVAILABLE', `Kafka gave no offset for ${nameOf(target)}.`)
      return offset
    })
  }
}
