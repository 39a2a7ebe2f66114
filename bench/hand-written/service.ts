// Usage: service.ts EVENTS_PER_TRANSACTION, which is 1 or 100
// The warehouse job as teams write it by hand. It delivers at least once, and sends no amendments.
import { transferRequest } from '../../examples/warehouse/request.ts'
import { openBuffer, upsert, upsertTogether } from './buffer.ts'
import { consume, MYSQL_URL, producer, settings, topics } from './consume.ts'
import { poll } from './poller.ts'

const perTransaction = Number(process.argv[2])
const sql = await openBuffer(MYSQL_URL)

void poll(await openBuffer(MYSQL_URL), settings, (batch) => {
  const [key, value] = [batch.location_id, JSON.stringify(batch)].map((text) => Buffer.from(text))
  return producer.send({ messages: [{ topic: topics.batches.name, key, value }] })
})

await consume(transferRequest, async (requests) => {
  if (perTransaction > 1) return upsertTogether(sql, requests)
  for (const request of requests) await upsert(sql, request)
  return []
})
