import { formatAddress } from '../../core/address.ts'
import { ConfigError, MillraceError, UnavailableError } from '../../core/errors.ts'
import type { MysqlAddress } from './mysql-url.ts'

/** After any other failure of `add`, nothing was stored. */
export const COMMIT_UNANSWERED = 'COMMIT_UNANSWERED'

const GRANTS = 'SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, LOCK TABLES, CREATE VIEW'

export function serverName(address: MysqlAddress): string {
  return `MySQL at ${formatAddress(address)}`
}

export function isBusy(error: unknown): boolean {
  return error instanceof UnavailableError && error.code === 'MYSQL_BUSY'
}

/** Keeps only the code of a driver's error, and sets no cause: the rest quotes SQL and row values. */
export function translate(error: unknown, address: MysqlAddress): MillraceError {
  if (error instanceof MillraceError) return error
  const { code, errno, message } = error as NodeJS.ErrnoException
  const { user, database } = address
  const server = serverName(address)
  switch (code) {
    case 'ER_ACCESS_DENIED_ERROR':
    case 'ER_ACCESS_DENIED_NO_PASSWORD_ERROR':
    case 'ER_ACCOUNT_HAS_BEEN_LOCKED':
    case 'ER_MUST_CHANGE_PASSWORD':
    case 'ER_MUST_CHANGE_PASSWORD_LOGIN':
    case 'ER_HOST_NOT_PRIVILEGED':
      return new ConfigError(
        'MYSQL_LOGIN_REFUSED',
        `${server} refused the user "${user}" (${code}). Check the user and the percent-encoded password in the URL, ` +
          'that the account may log in from this host, and whether it requires the "tls" option.',
      )
    case 'ER_BAD_DB_ERROR':
      return new ConfigError(
        'MYSQL_NO_DATABASE',
        `${server} has no database "${database}". Create it with CREATE DATABASE, or correct the URL.`,
      )
    case 'ER_DBACCESS_DENIED_ERROR':
    case 'ER_TABLEACCESS_DENIED_ERROR':
    case 'ER_COLUMNACCESS_DENIED_ERROR':
    case 'ER_SPECIFIC_ACCESS_DENIED_ERROR':
      return new ConfigError(
        'MYSQL_NO_RIGHTS',
        `On ${server}, the user "${user}" lacks rights to the database "${database}" (${code}). ` +
          `Check that the database exists, then GRANT ${GRANTS} on it.`,
      )
    case 'ER_NO_SUCH_TABLE':
      return new ConfigError(
        'MYSQL_NO_TABLE',
        `A Millrace table is missing from the database "${database}" on ${server}. Restore it from a backup.`,
      )
    case 'ER_BINLOG_STMT_MODE_AND_ROW_ENGINE':
      return new ConfigError('MYSQL_UNSUPPORTED', `${server} has binlog_format=STATEMENT. Set it to ROW.`)
    case 'ER_SECURE_TRANSPORT_REQUIRED':
      return new ConfigError('MYSQL_TLS', `${server} requires TLS. Set the "tls" option.`)
    case 'HANDSHAKE_NO_SSL_SUPPORT':
      return new ConfigError('MYSQL_TLS', `${server} does not offer TLS. Turn it on there, or drop the "tls" option.`)
    case 'HANDSHAKE_SSL_ERROR':
      // The driver also gives this code to a connection that broke during the handshake.
      if (errno !== undefined || message.includes('disconnected')) break
      return new ConfigError(
        'MYSQL_TLS',
        `TLS with ${server} failed: ${message}. Give the authority that signed its certificate as "tls.ca", ` +
          'and connect by a name in the certificate or give one as "tls.servername".',
      )
    case 'ER_LOCK_WAIT_TIMEOUT':
    case 'ER_LOCK_DEADLOCK':
      return new UnavailableError('MYSQL_BUSY', `${server} gave up waiting for another session's lock (${code}).`)
  }
  return new UnavailableError('MYSQL_UNAVAILABLE', `${server} is unavailable (${code ?? errno ?? 'connection lost'}).`)
}
