import { ConfigError } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import type { Connection } from './connection.ts'
import { serverName } from './mysql-errors.ts'
import type { MysqlAddress } from './mysql-url.ts'

/** The first with index hints for DELETE. */
const OLDEST_VERSION = '8.0.20'

/** Refuses a server that cannot run Millrace's SQL, and warns of one that can lose a commit. */
export async function checkServer(connection: Connection, address: MysqlAddress, logger: Logger): Promise<void> {
  const [[versionBytes, flushLog]] = await connection.select<[Buffer, number]>(
    'SELECT VERSION(), @@innodb_flush_log_at_trx_commit',
  )
  const version = versionBytes.toString()
  if (version.includes('MariaDB') || version.localeCompare(OLDEST_VERSION, 'en', { numeric: true }) < 0) {
    throw new ConfigError(
      'MYSQL_UNSUPPORTED',
      `${serverName(address)} is version ${version}. Millrace needs MySQL ${OLDEST_VERSION} or later.`,
    )
  }
  if (flushLog === 1) return
  logger.warn(
    { innodb_flush_log_at_trx_commit: flushLog },
    `${serverName(address)} can lose committed checkpoints in a crash. Set innodb_flush_log_at_trx_commit to 1.`,
  )
}
