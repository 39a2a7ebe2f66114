import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Erp } from '../../examples/integration/erp.ts'
import { entities, orders, receipts, reviews } from '../../examples/integration/sync.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { startKafka } from '../../scripts/services/kafka.ts'
import { runSql, startMysql } from '../../scripts/services/mysql.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { Workspace } from '../../scripts/services/workspace.ts'
import { createStatement } from '../../state/mysql/tables/check-table.ts'
import { sumOf } from '../support/sum-of.ts'

const ROOT = join(import.meta.dirname, '..', '..')
const MILLRACE = join(ROOT, 'scripts/millrace')
const PARTITIONS = 3
const SPEED_UP = 15

/** Kafka, MySQL, the stand-in ERP and two instances of the integration example. */
export async function openSite() {
  const [kafka, mysql] = await Promise.all([startKafka(), startMysql()])
  await createTopics(
    kafka.brokers,
    Object.fromEntries([orders, reviews, receipts].map(({ name }) => [name, PARTITIONS])),
  )
  await runSql(mysql.url, createStatement(entities))
  const erp = new Erp()
  const server = await erp.listen(0)
  const workspace = new Workspace('drill')
  const env = {
    PATH: process.env.PATH,
    KAFKA_BROKERS: kafka.brokers.join(),
    MYSQL_URL: mysql.url,
    ERP_URL: server.url,
    ERP_SPEED_UP: String(SPEED_UP),
  }
  const instances = []
  for (const name of ['instance-1', 'instance-2']) {
    const port = await freePort()
    const args = ['run', join(ROOT, 'examples/integration/topology.ts')]
    const program = await workspace.start(name, MILLRACE, args, { ...env, MILLRACE_HTTP_PORT: String(port) })
    instances.push({ program, url: `http://127.0.0.1:${port}` })
  }

  return {
    erp,
    instances,
    servers: { kafka: { brokers: kafka.brokers }, mysql: { url: mysql.url } },
    /** One figure for each living instance. */
    metric: (name: string, ...labels: string[]): Promise<number[]> =>
      Promise.all(
        instances.map(async ({ url }) =>
          sumOf(await (await fetch(`${url}/metrics`)).text(), `millrace_${name}`, ...labels),
        ),
      ),
    /** Rejects unless the command succeeds. */
    millrace: async (...args: string[]) => (await promisify(execFile)(MILLRACE, args, { env })).stdout,
    async close() {
      await workspace.close()
      server.close()
      await Promise.all([kafka.stop(), mysql.stop()])
    },
  }
}

export type Site = Awaited<ReturnType<typeof openSite>>
