import { type Connection, compressionsAlgorithms } from '@platformatic/kafka'
import { NO_HEADERS } from '../../core/headers.ts'
import { partitionOf } from '../../core/partitioner.ts'
import { KIB } from '../../core/units.ts'
import { checksum } from '../../runtime/kafka/checksum.ts'
import { BATCH, BatchWriter } from '../../runtime/record-batch.ts'
import { produceBatches } from '../../scripts/services/produce-batches.ts'
import { EVENT_TIME_JOBS, type Workload } from '../workloads.ts'
import { eventTime } from './event-times.ts'

const BATCH_BYTES = 128 * KIB
const LZ4 = 3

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

/** Writes the events from `from` up to `to`. It encodes whole batches, since a client would take minutes over millions. */
export async function produce(
  broker: Connection,
  topic: string,
  { job, orders, keyed, partitions }: Workload,
  from: number,
  to: number,
): Promise<void> {
  const timed = EVENT_TIME_JOBS.some((each) => each === job)
  for (let event = from; event < to; ) {
    const writers = new Map<number, BatchWriter>()
    const now = Date.now()
    for (let full = false; event < to && !full; event++) {
      const order = orders.orderAt(event)
      const key = Buffer.from((!keyed && orders.request(order)?.order_id) || orders.location(order))
      const partition = partitionOf('java', key, partitions)
      const writer = writers.get(partition) ?? new BatchWriter()
      writers.set(partition, writer)
      writer.append({ key, value: orders.json(order), timestamp: timed ? eventTime(event) : now, headers: NO_HEADERS })
      full = writer.size >= BATCH_BYTES
    }
    await produceBatches(
      broker,
      topic,
      Array.from(writers, ([partition, writer]) => [partition, pack(writer)]),
    )
  }
}
