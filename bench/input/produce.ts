import { type Connection, compressionsAlgorithms, createAPI, produceV9, Writer } from '@platformatic/kafka'
import { NO_HEADERS } from '../../core/headers.ts'
import { partitionOf } from '../../core/partitioner.ts'
import { KIB } from '../../core/units.ts'
import { checksum } from '../../runtime/kafka/checksum.ts'
import { BATCH, BatchWriter } from '../../runtime/record-batch.ts'
import type { Workload } from '../workloads.ts'

const BATCH_BYTES = 128 * KIB
const LZ4 = 3
const LEADER_ACK = 1
const TIMEOUT_MS = 30_000

/** As a plain producer would send it: lz4, with no producer id. */
function pack(writer: BatchWriter): Buffer {
  const plain = writer.finish()
  const records = compressionsAlgorithms.lz4.compressSync(plain.subarray(BATCH.records))
  const batch = Buffer.concat([plain.subarray(0, BATCH.records), records]).fill(0xff, BATCH.producerId, BATCH.count)
  batch.writeInt32BE(batch.length - BATCH.leaderEpoch, BATCH.length)
  batch.writeInt16BE(LZ4, BATCH.attributes)
  batch.writeUInt32BE(checksum(batch), BATCH.crc)
  return batch
}

function writeRequest(topic: string, writers: [partition: number, BatchWriter][]): Writer {
  const request = Writer.create().appendString(null).appendInt16(LEADER_ACK).appendInt32(TIMEOUT_MS)
  request.appendArray([topic], () => {
    request.appendString(topic).appendArray(writers, (_, [partition, writer]) => {
      request.appendInt32(partition).appendBytes(pack(writer))
    })
  })
  return request.appendTaggedFields()
}

const api = createAPI<Parameters<typeof writeRequest>, produceV9.ProduceResponse>(
  produceV9.api.key,
  produceV9.api.version,
  writeRequest,
  produceV9.parseResponse,
)

/** Writes the events from `from` up to `to`. It encodes whole batches, since a client would take minutes over millions. */
export async function produce(
  broker: Connection,
  topic: string,
  { orders, keyed, partitions }: Workload,
  from: number,
  to: number,
): Promise<void> {
  for (let event = from; event < to; ) {
    const writers = new Map<number, BatchWriter>()
    const timestamp = Date.now()
    for (let full = false; event < to && !full; event++) {
      const order = orders.orderAt(event)
      const key = Buffer.from((!keyed && orders.request(order)?.order_id) || orders.location(order))
      const partition = partitionOf('java', key, partitions)
      const writer = writers.get(partition) ?? new BatchWriter()
      writers.set(partition, writer)
      writer.append({ key, value: orders.json(order), timestamp, headers: NO_HEADERS })
      full = writer.size >= BATCH_BYTES
    }
    await api.async(broker, topic, [...writers])
  }
}
