import { ConfigError } from '../../core/errors.ts'
import { type Finding, finding } from '../../core/finding.ts'
import { MAX_VALUE_BYTES } from '../../core/limits.ts'
import { silentLogger } from '../../core/logger.ts'
import type { SqlTable } from '../../core/sql-table.ts'
import { MIB } from '../../core/units.ts'
import { checkServer } from './check-server.ts'
import { type Connection, ServerRefusal } from './connection.ts'
import { MIGRATIONS } from './migrations.ts'
import type { MysqlOptions } from './mysql-options.ts'
import { Pool } from './pool.ts'
import { migrateSchema, readVersion } from './schema.ts'
import { checkTable } from './tables/check-table.ts'
import { TablePartitions } from './tables/table-partitions.ts'
import { quoted, quotedName } from './tables/table-sql.ts'

/** No table has this name, and the server checks rights before it looks. So these change nothing. */
const ABSENT = 'millrace_absent'
const PROBES = {
  ...rowProbes(ABSENT, 'id'),
  CREATE: `CREATE TABLE ${ABSENT}_copy LIKE ${ABSENT}`,
  ALTER: `ALTER TABLE ${ABSENT} COMMENT ''`,
  DROP: `DROP TABLE ${ABSENT}`,
  'LOCK TABLES': `LOCK TABLES ${ABSENT} WRITE`,
  'CREATE VIEW': `CREATE VIEW ${ABSENT}_copy AS SELECT 1 FROM ${ABSENT}`,
}

export interface SchemaVersions {
  /** 0 for an empty database. */
  readonly stored: number
  readonly needed: number
}

function rowProbes(table: string, column: string): Record<string, string> {
  return {
    SELECT: `EXPLAIN SELECT 1 FROM ${table}`,
    INSERT: `EXPLAIN INSERT INTO ${table} (${column}) SELECT NULL FROM DUAL WHERE FALSE`,
    UPDATE: `EXPLAIN UPDATE ${table} SET ${column} = NULL WHERE FALSE`,
    DELETE: `EXPLAIN DELETE FROM ${table} WHERE FALSE`,
  }
}

async function withServer<T>(
  options: MysqlOptions,
  work: (connection: Connection, pool: Pool) => Promise<T>,
): Promise<T> {
  const pool = new Pool(options)
  try {
    return await pool.use(async (connection) => {
      await checkServer(connection, pool.address, silentLogger)
      return work(connection, pool)
    })
  } finally {
    pool.close()
  }
}

/** Returns the versions as they were. */
export function migrate(options: MysqlOptions, dryRun: boolean): Promise<SchemaVersions> {
  return withServer(options, async (connection, { address }) => {
    const stored = await readVersion(connection, address)
    if (!dryRun) await migrateSchema(connection, address)
    return { stored, needed: MIGRATIONS.length }
  })
}

/** Checks the server's settings, the user's rights and the tables. It changes nothing. */
export function inspectMysql(options: MysqlOptions, tables: readonly SqlTable[]): Promise<Finding[]> {
  return withServer(options, async (connection) => {
    const findings = [...(await settingFindings(connection)), await rightsFinding(connection, 'MySQL rights', PROBES)]
    for (const table of tables) findings.push(await tableFinding(connection, table))
    return findings
  })
}

async function settingFindings(connection: Connection): Promise<Finding[]> {
  const [[flushLog, logsBin, syncBinlog, format, readOnly, packetBytes]] = await connection.select<number[]>(
    `SELECT @@innodb_flush_log_at_trx_commit, @@log_bin, @@sync_binlog, @@binlog_format = _utf8mb4'STATEMENT', @@read_only,
    @@max_allowed_packet`,
  )
  const leastPacket = 2 * MAX_VALUE_BYTES + MIB
  const unsuitable = [
    ...(readOnly ? ['The server is read-only. Point MYSQL_URL at the primary.'] : []),
    ...(logsBin && format ? ['binlog_format is STATEMENT. Set it to ROW.'] : []),
  ]
  const undurable = [
    ...(flushLog === 1
      ? []
      : [`innodb_flush_log_at_trx_commit is ${flushLog}, so a crash can lose checkpoints. Set it to 1.`]),
    ...(!logsBin || syncBinlog === 1
      ? []
      : [`sync_binlog is ${syncBinlog}, so a replica can miss checkpoints. Set it to 1.`]),
  ]
  const small = packetBytes < leastPacket && `The largest values need a max_allowed_packet of ${leastPacket / MIB}M.`
  return [
    finding('MySQL server', 'fail', unsuitable.join(' '), 'It can be written.'),
    finding('MySQL durability', 'fail', undurable.join(' '), 'Each commit is flushed.'),
    finding('MySQL packets', 'warn', small, 'The largest values fit.'),
  ]
}

async function rightsFinding(
  connection: Connection,
  subject: string,
  probes: Readonly<Record<string, string>>,
): Promise<Finding> {
  const missing: string[] = []
  for (const [right, statement] of Object.entries(probes)) {
    const result = await connection.attempt([statement])
    if (result instanceof ServerRefusal && result.code.includes('ACCESS_DENIED')) missing.push(right)
  }
  return finding(
    subject,
    'fail',
    missing.length > 0 && `GRANT ${missing.join(', ')} to this user.`,
    'The user has all that it needs.',
  )
}

async function tableFinding(connection: Connection, table: SqlTable): Promise<Finding> {
  const subject = `table ${table.fullName}`
  try {
    await checkTable(connection, table)
    if (table.partitions) await TablePartitions.read(connection, table)
  } catch (error) {
    if (error instanceof ConfigError) return { subject, level: 'fail', message: error.message }
    throw error
  }
  const found = await rightsFinding(connection, subject, rowProbes(quotedName(table), quoted(table.key[0].name)))
  if (found.level !== 'ok' || !table.partitions || !table.database) return found
  return {
    subject,
    level: 'warn',
    message: 'Its partitions also need ALTER, CREATE and DROP, which cannot be tried without a change.',
  }
}
