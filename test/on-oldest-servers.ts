// Usage: scripts/with-node test/on-oldest-servers.ts [FILTER...]
// Runs integration tests, by default those of the whole app, on the oldest Kafka and MySQL that are supported.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { startKafka } from '../scripts/services/kafka.ts'
import { startMysql } from '../scripts/services/mysql.ts'

const WHOLE_APP = ['integration/app-', 'integration/guards-', 'integration/broker-input']

const properties = {
  'group.min.session.timeout.ms': 1000,
  'transaction.abort.timed.out.transaction.cleanup.interval.ms': 1000,
}
const [kafka, mysql] = await Promise.all([startKafka({ version: '3.9.2', properties }), startMysql({ version: '8.0' })])
try {
  const filters = process.argv.length > 2 ? process.argv.slice(2) : WHOLE_APP
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--project', 'integration', ...filters]
  const tests = spawn(process.execPath, [...process.execArgv, ...args], {
    cwd: join(import.meta.dirname, '..'),
    env: { ...process.env, MILLRACE_TEST_KAFKA_BROKERS: kafka.brokers.join(','), MILLRACE_TEST_MYSQL_URL: mysql.url },
    stdio: 'inherit',
  })
  process.exitCode = (await once(tests, 'exit'))[0] ?? 1
} finally {
  await Promise.all([kafka.stop(), mysql.stop()])
}
