import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { relative } from 'node:path'
import { Admin } from '@platformatic/kafka'
import { createConnection, escapeId, type RowDataPacket } from 'mysql2/promise'
import type { TestProject } from 'vitest/node'
import { findChromium } from '../../scripts/services/chromium.ts'
import { ToolUnavailableError } from '../../scripts/services/install-tool.ts'
import { startKafka } from '../../scripts/services/kafka.ts'
import { runSql, startMysql } from '../../scripts/services/mysql.ts'
import { findPrometheus } from '../../scripts/services/prometheus.ts'

type Defer = (cleanUp: () => Promise<void>) => void

/** Each is keyed by the export of `services.ts` that its suites skip on. */
const REMEDIES = {
  kafkaBrokers: 'Install Java 17 and Maven, or point MILLRACE_TEST_KAFKA_BROKERS at a running Kafka.',
  mysqlUrl: 'Install micromamba, or point MILLRACE_TEST_MYSQL_URL at a running MySQL.',
  chromium: 'Put chromium on PATH.',
  prometheus: 'Put prometheus and promtool on PATH.',
}

/** Gets the services for the integration tests, and returns what releases them. */
export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const databasePrefix = `millrace_test_${randomBytes(4).toString('hex')}_`
  const cleanUps: (() => Promise<void>)[] = []
  const notices: string[] = []
  const defer: Defer = (cleanUp) => void cleanUps.push(cleanUp)

  async function orSkip<T>(service: keyof typeof REMEDIES, pending: Promise<T>): Promise<T | undefined> {
    try {
      return await pending
    } catch (error) {
      if (!(error instanceof ToolUnavailableError)) throw error
      const why = `${error.message}\n${REMEDIES[service]}`
      if (process.env.CI === 'true') throw new Error(`With CI=true no suite may be skipped. ${why}`)
      const files = await filesThatMention(project, service)
      if (files.length > 0)
        notices.push(`SKIPPED: the suites that need ${service}, in\n  ${files.join('\n  ')}\n${why}`)
      return undefined
    }
  }

  async function tearDown(): Promise<void> {
    for (const notice of notices) console.warn(`\n${notice}`)
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()))
  }

  const pending = [
    orSkip('kafkaBrokers', getKafka(defer)),
    orSkip('mysqlUrl', getMysql(defer, databasePrefix)),
    orSkip('prometheus', findPrometheus()),
    orSkip('chromium', findChromium()),
  ] as const
  try {
    const [kafkaBrokers, mysqlUrl, prometheus, chromium] = await Promise.all(pending)
    project.provide('services', { kafkaBrokers, mysqlUrl, prometheus, chromium, databasePrefix })
    return tearDown
  } catch (error) {
    await Promise.allSettled(pending)
    await tearDown()
    throw error
  }
}

async function getKafka(defer: Defer): Promise<string[]> {
  const given = process.env.MILLRACE_TEST_KAFKA_BROKERS
  if (given) {
    const brokers = given.split(',').map((broker) => broker.trim())
    await listTopics(brokers).catch((cause: unknown) => {
      throw new Error(`MILLRACE_TEST_KAFKA_BROKERS is "${given}", but no Kafka answers there.`, { cause })
    })
    return brokers
  }
  const kafka = await startKafka({
    properties: {
      'group.min.session.timeout.ms': 1000,
      'transaction.abort.timed.out.transaction.cleanup.interval.ms': 1000,
    },
  })
  defer(kafka.stop)
  return kafka.brokers
}

async function getMysql(defer: Defer, databasePrefix: string): Promise<string> {
  const given = process.env.MILLRACE_TEST_MYSQL_URL
  if (given) {
    // No cause is attached: that of a malformed URL holds the password.
    await runSql(given, 'SELECT 1').catch((error: NodeJS.ErrnoException) => {
      throw new Error(`Cannot use the MySQL that MILLRACE_TEST_MYSQL_URL names: ${error.message || error.code}`)
    })
    defer(() => dropDatabases(given, databasePrefix))
    return given
  }
  const mysql = await startMysql()
  defer(mysql.stop)
  return mysql.url
}

async function listTopics(brokers: string[]): Promise<string[]> {
  const admin = new Admin({ clientId: 'millrace-tests', bootstrapBrokers: brokers })
  try {
    return await admin.listTopics()
  } finally {
    await admin.close()
  }
}

async function dropDatabases(url: string, prefix: string): Promise<void> {
  const connection = await createConnection(url)
  try {
    const [rows] = await connection.query<RowDataPacket[]>('SHOW DATABASES')
    const names = rows.map((row): string => row.Database).filter((name) => name.startsWith(prefix))
    for (const name of names) await connection.query(`DROP DATABASE ${escapeId(name)}`)
  } finally {
    await connection.end()
  }
}

async function filesThatMention(project: TestProject, word: string): Promise<string[]> {
  const { testFiles } = await project.globTestFiles()
  return testFiles
    .filter((file) => readFileSync(file, 'utf8').includes(word))
    .map((file) => relative(project.config.root, file))
}
