import type { Logger } from '../../core/logger.ts'
import type { Transport } from '../transport.ts'
import { Cluster } from './cluster.ts'
import { compress, decompress } from './compression.ts'
import { groupSize } from './group-size.ts'
import { KafkaMember } from './kafka-member.ts'
import type { KafkaOptions } from './kafka-options.ts'
import { KafkaPublisher } from './kafka-publisher.ts'
import { KafkaReader } from './kafka-reader.ts'
import { Offsets } from './offsets.ts'
import { Topics } from './topics.ts'

export interface KafkaTransport extends Transport {
  publisher(transactionalId: string): KafkaPublisher
  /** Takes a publisher's `receipt`. Commits that transaction if it is still open, and tells whether it is committed. */
  settle(receipt: string): Promise<boolean>
}

/** Does no I/O: each connection opens when it is first needed. */
export function createKafkaTransport(options: KafkaOptions, logger: Logger): KafkaTransport {
  const cluster = new Cluster(options)
  const offsets = new Offsets(cluster)
  const topics = new Topics(cluster, offsets)
  // Shared, because a publisher that is made only to fence another is never closed.
  const publishing = cluster.newLane()
  return {
    describeTopics: (names) => topics.describe(names),
    createInternalTopic: (name, shape) => topics.createInternal(name, shape),
    listOffsets: (partitions, at) => offsets.list(partitions, at),
    groupOffsets: (group, partitions) => offsets.ofGroup(group, partitions, true),
    peekGroupOffsets: (group, partitions) => offsets.ofGroup(group, partitions, false),
    groupSize: (group) => groupSize(cluster, group),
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
