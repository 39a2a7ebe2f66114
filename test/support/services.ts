import { randomBytes } from 'node:crypto'
import { inject } from 'vitest'
import type { Chromium } from '../../scripts/services/chromium.ts'
import { runSql } from '../../scripts/services/mysql.ts'
import type { Prometheus } from '../../scripts/services/prometheus.ts'

/** What the global set-up hands to the integration tests. A service that cannot be had is undefined. */
export interface Services {
  readonly kafkaBrokers: string[] | undefined
  readonly mysqlUrl: string | undefined
  readonly prometheus: Prometheus | undefined
  readonly chromium: Chromium | undefined
  /** Begins the name of each database of this run, and of no other run on the same server. */
  readonly databasePrefix: string
}

declare module 'vitest' {
  interface ProvidedContext {
    services?: Services
  }
}

const services = inject('services')

/** For `describe.skipIf(!kafkaBrokers)`. All files share the cluster: a test that kills a broker starts its own. */
export const kafkaBrokers: string[] | undefined = services?.kafkaBrokers

/** For `describe.skipIf(!mysqlUrl)`. Keep data in a `freshDatabase()`. */
export const mysqlUrl: string | undefined = services?.mysqlUrl

/** For `describe.skipIf(!prometheus)`. */
export const prometheus: Prometheus | undefined = services?.prometheus

/** For `describe.skipIf(!chromium)`. */
export const chromium: Chromium | undefined = services?.chromium

/** A name for a topic, group or app that no other test or run uses. */
export function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`
}

/** The URL of a new, empty database, which is dropped at the end of the run. */
export async function freshDatabase(): Promise<string> {
  if (!services?.mysqlUrl) {
    throw new Error('There is no MySQL. Put the test in test/integration/, under describe.skipIf(!mysqlUrl).')
  }
  const name = services.databasePrefix + randomBytes(4).toString('hex')
  await runSql(services.mysqlUrl, `CREATE DATABASE ${name}`)
  const url = new URL(services.mysqlUrl)
  url.pathname = name
  return url.href
}
