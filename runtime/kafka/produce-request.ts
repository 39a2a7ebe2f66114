import { createAPI, produceV9, Writer } from '@platformatic/kafka'
import { BATCH } from '../record-batch.ts'
import type { PartitionBatch } from '../transport.ts'
import type { Request } from './broker-connection.ts'
import { byTopic } from './by-topic.ts'
import { checksum } from './checksum.ts'
import { TRANSACTIONAL } from './committed-batches.ts'
import { REPLICATION_TIMEOUT_MS } from './timings.ts'

/** One epoch of one transactional id. */
export interface Producer {
  readonly transactionalId: string
  readonly producerId: bigint
  readonly producerEpoch: number
}

export interface SequencedBatch extends PartitionBatch {
  readonly sequence: number
}

const ALL_REPLICAS = -1

/** Works on a copy, so the caller's batch stays as it is. */
function stamp({ batch, sequence }: SequencedBatch, { producerId, producerEpoch }: Producer): Buffer {
  const copy = Buffer.from(batch)
  copy.writeInt32BE(-1, BATCH.leaderEpoch)
  copy.writeInt16BE(copy.readInt16BE(BATCH.attributes) | TRANSACTIONAL, BATCH.attributes)
  copy.writeBigInt64BE(producerId, BATCH.producerId)
  copy.writeInt16BE(producerEpoch, BATCH.producerEpoch)
  copy.writeInt32BE(sequence, BATCH.firstSequence)
  copy.writeUInt32BE(checksum(copy), BATCH.crc)
  return copy
}

function writeRequest(producer: Producer, batches: readonly SequencedBatch[]): Writer {
  const writer = Writer.create().appendString(producer.transactionalId)
  writer.appendInt16(ALL_REPLICAS).appendInt32(REPLICATION_TIMEOUT_MS)
  const topics = byTopic(batches, (batch) => batch)
  writer.appendArray(topics, (_, { name, partitions }) => {
    writer.appendString(name).appendArray(partitions, (_, batch) => {
      writer.appendInt32(batch.partition).appendBytes(stamp(batch, producer))
    })
  })
  return writer.appendTaggedFields()
}

const api = createAPI<Parameters<typeof writeRequest>, produceV9.ProduceResponse>(
  produceV9.api.key,
  produceV9.api.version,
  writeRequest,
  produceV9.parseResponse,
)

/** A Produce of batches that are encoded already. Kafka takes at most one for each partition. */
export function produceRequest(
  producer: Producer,
  batches: readonly SequencedBatch[],
): Request<produceV9.ProduceResponse> {
  return (to) => api.async(to, producer, batches)
}
