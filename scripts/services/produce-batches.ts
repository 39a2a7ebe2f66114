import { type Connection, createAPI, produceV9, Writer } from '@platformatic/kafka'

const ALL_REPLICAS = -1
const TIMEOUT_MS = 30_000

type Batches = [partition: number, batch: Buffer][]

function writeRequest(topic: string, batches: Batches): Writer {
  const request = Writer.create().appendString(null).appendInt16(ALL_REPLICAS).appendInt32(TIMEOUT_MS)
  request.appendArray([topic], () => {
    request.appendString(topic).appendArray(batches, (_, [partition, batch]) => {
      request.appendInt32(partition).appendBytes(batch)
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

/** Writes record batches byte for byte, outside any transaction. Kafka takes at most one for each partition. */
export async function produceBatches(leader: Connection, topic: string, batches: Batches): Promise<void> {
  await api.async(leader, topic, batches)
}
