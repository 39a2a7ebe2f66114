import { Admin, Connection } from '@platformatic/kafka'
import { createConnection, type RowDataPacket, type Connection as SqlConnection } from 'mysql2/promise'
import { DAY_MS } from '../core/units.ts'
import { defaultLogger } from '../runtime/default-logger.ts'
import { createKafkaTransport } from '../runtime/kafka/kafka-transport.ts'
import type { Transport } from '../runtime/transport.ts'
import { type KafkaService, startKafka } from '../scripts/services/kafka.ts'
import { type MysqlService, startMysql } from '../scripts/services/mysql.ts'

const BROKER_PROPERTIES = {
  // Otherwise a deleted topic's files would go a minute later, during another run.
  'log.segment.delete.delay.ms': 0,
  'log.initial.task.delay.ms': 0,
  // `broker` never connects again, and may wait for longer than the default of ten minutes.
  'connections.max.idle.ms': DAY_MS,
}

/** One broker and one MySQL, with the harness's own connections to them. */
export interface Servers {
  readonly kafka: KafkaService
  readonly mysql: MysqlService
  readonly broker: Connection
  readonly transport: Transport
  query(sql: string): Promise<RowDataPacket[]>
  deleteTopics(prefix: string): Promise<void>
  stop(): Promise<void>
}

export async function startServers(): Promise<Servers> {
  const [kafka, mysql] = await Promise.all([
    startKafka({ jit: 'full', properties: BROKER_PROPERTIES }),
    startMysql({ args: ['--innodb-buffer-pool-size=2G', '--innodb-redo-log-capacity=1G'] }),
  ])
  const sql: SqlConnection = await createConnection(mysql.url)
  const broker = new Connection('bench', { requestTimeout: 60_000 })
  await broker.connect('127.0.0.1', kafka.nodes[0].port)
  const admin = new Admin({ clientId: 'bench', bootstrapBrokers: kafka.brokers, timeout: 30_000 })
  const transport = createKafkaTransport({ brokers: kafka.brokers }, defaultLogger('error'))
  return {
    kafka,
    mysql,
    broker,
    transport,
    query: async (text) => (await sql.query<RowDataPacket[]>(text))[0],
    async deleteTopics(prefix) {
      await admin.deleteTopics({ topics: (await admin.listTopics()).filter((name) => name.startsWith(prefix)) })
    },
    async stop() {
      await Promise.allSettled([transport.close(), admin.close(), broker.close(), sql.end()])
      await Promise.all([kafka.stop(), mysql.stop()])
    },
  }
}
