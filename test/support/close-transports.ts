// Closes transports in the middle of all they can do, and prints how long the process lived on.
import { setTimeout as sleep } from 'node:timers/promises'
import { silentLogger } from '../../core/logger.ts'
import { createKafkaTransport } from '../../runtime/kafka/kafka-transport.ts'
import { batchOf, follow, RecordingFeed, RecordingMember, readyPublisher } from './transport-probes.ts'

const [topic, silentBroker, ...brokers] = process.argv.slice(2)
const p0 = { topic, partition: 0 }

const stuck = [undefined, true].map((tls) => createKafkaTransport({ brokers: [silentBroker], tls }, silentLogger))
for (const transport of stuck) {
  transport.reader.add(new RecordingFeed(transport, p0, 'unknown'))
  new RecordingMember(transport, topic, 'stuck', [p0])
}
const calls = Promise.allSettled(stuck.map((transport) => transport.describeTopics([topic])))

const busy = createKafkaTransport({ brokers }, silentLogger)
const feed = await follow(busy, p0)
const member = new RecordingMember(busy, topic, 'busy', [p0])
await (await readyPublisher(busy)).send([{ ...p0, batch: batchOf('open') }])
while (member.joins.length === 0 || feed.deliveries.length === 0) await sleep(10)

await Promise.all([...stuck, busy].map((transport) => transport.close()))
const closedAt = performance.now()
await calls
process.on('exit', () => console.log(JSON.stringify({ lingeredMs: performance.now() - closedAt })))
