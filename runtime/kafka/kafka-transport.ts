import type { Finding } from '../../core/finding.ts'
import type { Logger } from '../../core/logger.ts'
import type { Transport } from '../transport.ts'
import { Cluster } from './cluster.ts'
import { compress, decompress } from './compression.ts'
import { describeGroup } from './describe-group.ts'
import { inspectKafka, type Operation } from './inspect-kafka.ts'
import { KafkaMember } from './kafka-member.ts'
import type { KafkaOptions } from './kafka-options.ts'
import { KafkaPublisher } from './kafka-publisher.ts'
import { KafkaReader } from './kafka-reader.ts'
import { Offsets } from './offsets.ts'
import { type TopicShape, Topics } from './topics.ts'

export interface KafkaTransport extends Transport {
  publisher(transactionalId: string): KafkaPublisher
  /** Takes a publisher's `receipt`. Commits that transaction if it is still open, and tells whether it is committed. */
  settle(receipt: string): Promise<boolean>
  /** `needs` has what the app does with each topic. */
  inspect(group: string, needs: ReadonlyMap<string, readonly Operation[]>): Promise<Finding[]>
  /** Throws what `createInternalTopic` would, and creates nothing. */
  rehearseCreation(name: string, shape: TopicShape): Promise<void>
}

/** Does no I/O: each connection opens when it is first needed. */
export function createKafkaTransport(options: KafkaOptions, logger: Logger): KafkaTransport {
  const cluster = new Cluster(options)
  const offsets = new Offsets(cluster)
  const topics = new Topics(cluster, offsets)
  // Shared, because a publisher that is made only to fence another is never closed.
  const publishing = cluster.newChannel()
  return {
    describeTopics: (names) => topics.describe(names),
    createInternalTopic: (name, shape) => topics.createInternal(name, shape),
    rehearseCreation: (name, shape) => topics.rehearseCreation(name, shape),
    growTopic: (name, partitions) => topics.grow(name, partitions),
    listOffsets: (partitions, at) => offsets.list(partitions, at),
    groupOffsets: (group, partitions) => offsets.ofGroup(group, partitions, true),
    peekGroupOffsets: (group, partitions) => offsets.ofGroup(group, partitions, false),
    groupMembers: async (group) => (await describeGroup(cluster, group)).members,
    inspect: (group, needs) => inspectKafka(cluster, topics, group, needs),
    purge: (targets) => offsets.purge(targets),
    compress,
    decompress,
    reader: new KafkaReader(cluster, offsets, logger),
    join: (member) => new KafkaMember(cluster, member, logger),
    publisher: (transactionalId) => new KafkaPublisher(cluster, publishing, transactionalId),
    settle(receipt) {
      const [id, producerId, epoch] = receipt.split(' ')
      return new KafkaPublisher(cluster, publishing, id).settle(BigInt(producerId), Number(epoch))
    },
    close: async () => cluster.lifetime.end(),
  }
}
