import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Producer, stringSerializers } from '@platformatic/kafka'
import { freePort } from '../../scripts/services/free-port.ts'
import { startKafka } from '../../scripts/services/kafka.ts'
import { startMysql } from '../../scripts/services/mysql.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { Workspace } from '../../scripts/services/workspace.ts'
import { receive } from './receiver.ts'
import { settingsFrom } from './settings.ts'
import { slipLine } from './slip-line.ts'
import { topicsFor } from './topics.ts'
import { traffic } from './traffic.ts'

const WINDOWS = { WAREHOUSE_IDLE: '2s', WAREHOUSE_MAX_WAIT: '10s', WAREHOUSE_MAX_SIZE: '50' }
const PARTITIONS = 6
const { requests, batches, amendments, deadLetters } = topicsFor(settingsFrom(WINDOWS))

// A workspace removes its programs and data however this process ends, so Ctrl-C needs no handler yet.
console.log('Starting Kafka and MySQL. The first run installs them into .tools/.')
const [kafka, mysql] = await Promise.all([startKafka(), startMysql()])
const topics = [requests.name, batches.name, amendments.name, deadLetters]
await createTopics(kafka.brokers, Object.fromEntries(topics.map((name) => [name, PARTITIONS])))
console.log(`Kafka ${kafka.brokers}, MySQL ${mysql.url}`)

const workspace = new Workspace('demo')
const stopping = new AbortController()
const { signal } = stopping
const counts = { requests: 0, batches: 0, amendments: 0 }

async function runInstance(name: string): Promise<void> {
  const port = await freePort()
  // Only these, so that settings meant for a real deployment do not reach the demo.
  const env = {
    ...WINDOWS,
    PATH: process.env.PATH,
    KAFKA_BROKERS: kafka.brokers.join(','),
    MYSQL_URL: mysql.url,
    MILLRACE_START: 'earliest',
    MILLRACE_HTTP_PORT: String(port),
  }
  const millrace = join(import.meta.dirname, '../../scripts/millrace')
  const instance = await workspace.start(name, millrace, ['run', join(import.meta.dirname, 'topology.ts')], env)
  console.log(`${name}: process ${instance.pid}, status page and /metrics at http://127.0.0.1:${port}`)
  signal.addEventListener('abort', () => instance.kill('SIGTERM'))
  if (signal.aborted) instance.kill('SIGTERM')
  const status = await instance.ended
  if (status === 1) throw instance.failure('failed')
  if (!signal.aborted) console.log(`${name} has ended (${status}). Its tasks move to the other, if that still runs.`)
}

async function sendTraffic(): Promise<void> {
  const producer = new Producer({ clientId: 'shop', bootstrapBrokers: kafka.brokers, serializers: stringSerializers })
  try {
    for (const { afterMs, request } of traffic({ seed: 'demo', meanGapMs: 120 })) {
      await sleep(afterMs)
      if (signal.aborted) return
      const record = { topic: requests.name, key: request.order_id, value: JSON.stringify(request) }
      await producer.send({ messages: [record], acks: -1 })
      counts.requests++
    }
  } finally {
    await producer.close()
  }
}

async function printSlips(): Promise<void> {
  const servers = { brokers: kafka.brokers, mysqlUrl: mysql.url }
  const receipts = receive({ ...servers, group: 'receiver', topics: [batches.name, amendments.name], signal })
  for await (const { slip, applied } of receipts) {
    if (!applied) continue
    counts['amendment_id' in slip ? 'amendments' : 'batches']++
    console.log(slipLine(slip))
  }
}

function fail(error: unknown): void {
  console.error(error)
  process.exitCode = 1
  stopping.abort()
}

for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stopping.abort())
console.log(
  `Idle ${WINDOWS.WAREHOUSE_IDLE}, max wait ${WINDOWS.WAREHOUSE_MAX_WAIT}. Try kill -9 on an instance. Ctrl-C stops.`,
)
const parts = [runInstance('instance-1'), runInstance('instance-2'), sendTraffic(), printSlips()]
await Promise.all(parts.map((part) => part.catch(fail)))
await Promise.all([workspace.close(), kafka.stop(), mysql.stop()])
console.log(
  `\nStopped. Requests in: ${counts.requests}. Batches out: ${counts.batches}. Amendments: ${counts.amendments}.`,
)
