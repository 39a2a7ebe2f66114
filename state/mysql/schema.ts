import { ConfigError, UnavailableError } from '../../core/errors.ts'
import type { Connection } from './connection.ts'
import { createTable, MIGRATIONS } from './migrations.ts'
import { serverName } from './mysql-errors.ts'
import type { MysqlAddress } from './mysql-url.ts'
import { withNamedLock } from './named-lock.ts'
import { LOCK_WAIT_S } from './timings.ts'

const VERSIONS = createTable('millrace_migrations', 'version INT NOT NULL PRIMARY KEY, applied_at DATETIME NOT NULL')

function statementsAfter(version: number): string[] {
  return [...MIGRATIONS[version], `INSERT IGNORE INTO millrace_migrations VALUES (${version + 1}, NOW())`]
}

/** Brings a database of any earlier version up to date, and changes none that is. */
export function migrationScript(): string[] {
  return [VERSIONS, ...MIGRATIONS.flatMap((_, version) => statementsAfter(version))]
}

/** 0 for an empty database. Refuses a version that this code does not know. */
export async function readVersion(connection: Connection, { database }: MysqlAddress): Promise<number> {
  const tables = await connection.select("SHOW TABLES LIKE 'millrace\\_migrations'")
  if (tables.length === 0) return 0
  const [[version]] = await connection.select<[number | null]>('SELECT MAX(version) FROM millrace_migrations')
  if ((version ?? 0) <= MIGRATIONS.length) return version ?? 0
  throw new ConfigError(
    'SCHEMA_TOO_NEW',
    `The database "${database}" has Millrace's schema version ${version}, and this release knows up to ` +
      `${MIGRATIONS.length}. Upgrade Millrace.`,
  )
}

async function verifySchema(connection: Connection, address: MysqlAddress): Promise<void> {
  const version = await readVersion(connection, address)
  if (version === MIGRATIONS.length) return
  throw new ConfigError(
    'SCHEMA_OUTDATED',
    `The database "${address.database}" has Millrace's schema version ${version}, and this release needs ` +
      `${MIGRATIONS.length}. Run "millrace migrate", or start once with migrate: "apply".`,
  )
}

export async function migrateSchema(connection: Connection, address: MysqlAddress): Promise<void> {
  if ((await readVersion(connection, address)) === MIGRATIONS.length) return
  const done = await withNamedLock(connection, 'migrate', LOCK_WAIT_S, async () => {
    await connection.run([VERSIONS])
    for (let version = await readVersion(connection, address); version < MIGRATIONS.length; version++) {
      for (const statement of statementsAfter(version)) await connection.run([statement])
    }
  })
  if (done) return
  throw new UnavailableError(
    'MYSQL_BUSY',
    `Another instance is still migrating the database "${address.database}" on ${serverName(address)}.`,
  )
}

/** By the `migrate` option. */
export const PREPARE_SCHEMA = { apply: migrateSchema, verify: verifySchema } as const
