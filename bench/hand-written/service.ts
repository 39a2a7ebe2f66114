// Usage: service.ts EVENTS_PER_TRANSACTION
// The warehouse job as teams write it by hand. It delivers at least once, and sends no amendments.
import { Consumer, type Message, Producer } from '@platformatic/kafka'
import { type TransferRequest, transferRequest } from '../../examples/warehouse/request.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { topicsFor } from '../../examples/warehouse/topics.ts'
import { openBuffer, upsert, upsertTogether } from './buffer.ts'
import { poll } from './poller.ts'

const EVENTS_PER_OFFSET_COMMIT = 100

const { KAFKA_BROKERS = '', MYSQL_URL = '', BENCH_GROUP = '' } = process.env
const perTransaction = Number(process.argv[2])
const settings = settingsFrom(process.env)
const topics = topicsFor(settings)
const client = { clientId: 'hand-written', bootstrapBrokers: KAFKA_BROKERS.split(',') }
const producer = new Producer({ ...client, compression: 'lz4', acks: -1 })
const consumer = new Consumer({ ...client, groupId: BENCH_GROUP })
const sql = await openBuffer(MYSQL_URL)

function parse(value: Buffer): TransferRequest | undefined {
  try {
    return transferRequest.safeParse(JSON.parse(String(value))).data
  } catch {
    return undefined
  }
}

async function save(requests: readonly TransferRequest[]): Promise<TransferRequest[]> {
  if (perTransaction > 1) return upsertTogether(sql, requests)
  for (const request of requests) await upsert(sql, request)
  return []
}

async function handle(messages: readonly Message[]): Promise<void> {
  const requests = messages.map(({ value }) => parse(value))
  const refused = await save(requests.filter((request) => !!request))
  const dead = messages
    .filter((_, at) => !requests[at] || refused.includes(requests[at]))
    .map(({ key, value }) => ({ topic: topics.deadLetters, key, value }))
  if (dead.length > 0) await producer.send({ messages: dead })
}

void poll(await openBuffer(MYSQL_URL), settings, (batch) => {
  const [key, value] = [batch.location_id, JSON.stringify(batch)].map((text) => Buffer.from(text))
  return producer.send({ messages: [{ topic: topics.batches.name, key, value }] })
})

const stream = await consumer.consume({
  topics: [settings.inputTopic],
  mode: 'committed',
  fallbackMode: 'earliest',
  autocommit: false,
})
let taken: Message[] = []
let committing: Promise<unknown> = Promise.resolve()
for await (const message of stream) {
  taken.push(message)
  if (taken.length < Math.max(perTransaction, EVENTS_PER_OFFSET_COMMIT) && stream.readableLength > 0) continue
  await handle(taken)
  const lastOfEach = new Map(taken.map((each) => [each.partition, each]))
  taken = []
  // The offset commit overlaps the next events.
  await committing
  committing = Promise.all(Array.from(lastOfEach.values(), (last) => last.commit()))
}
