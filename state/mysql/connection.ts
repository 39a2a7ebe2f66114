import { connect, type Socket } from 'node:net'
import type { ConnectionOptions } from 'node:tls'
import {
  Charsets,
  createConnection,
  type Connection as Driver,
  type QueryError,
  type ResultSetHeader,
  type SslOptions,
} from 'mysql2'
import { ConfigError, type MillraceError, messageOf, UnavailableError } from '../../core/errors.ts'
import { KIB, MIB } from '../../core/units.ts'
import { serverName, translate } from './mysql-errors.ts'
import type { MysqlAddress } from './mysql-url.ts'
import { type RoundTrip, type Statement, toRoundTrips } from './round-trips.ts'
import { CONNECT_TIMEOUT_MS, IDLE_MS, LOCK_WAIT_S, REPLY_TIMEOUT_MS, SILENT_SESSION_S } from './timings.ts'

/** Also overrides the server defaults that would change what a statement does. */
const SESSION = [
  'SET NAMES binary',
  'SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED',
  `SET SESSION wait_timeout = ${SILENT_SESSION_S}, net_read_timeout = ${SILENT_SESSION_S},
    net_write_timeout = ${SILENT_SESSION_S}, lock_wait_timeout = ${LOCK_WAIT_S},
    innodb_lock_wait_timeout = ${LOCK_WAIT_S}, autocommit = 1, completion_type = 'NO_CHAIN', time_zone = '+00:00',
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0,
    sql_select_limit = 18446744073709551615`,
  'SELECT @@max_allowed_packet',
]

/** Rows are arrays of columns, in which text is a `Buffer`. */
export type Result = unknown[][] | ResultSetHeader

/** The server's own words for refusing a statement. They may quote a row, so they must not be logged. */
export class ServerRefusal {
  readonly errno: number
  readonly code: string
  readonly sqlState: string
  readonly message: string

  constructor({ errno = 0, code, sqlState = '', message }: QueryError) {
    this.errno = errno
    this.code = code ?? String(errno)
    this.sqlState = sqlState
    this.message = message
  }
}

/** One session, for one caller at a time. Every call settles, and fails only with a `MillraceError`. */
export class Connection {
  readonly #address: MysqlAddress
  readonly #socket: Socket
  readonly #driver: Driver
  #maxPacketBytes = KIB
  #lastSentAt = performance.now()
  #failure: MillraceError | undefined
  #rejectCall: ((error: MillraceError) => void) | undefined

  constructor(address: MysqlAddress, tls: (ConnectionOptions & SslOptions) | undefined) {
    const { host, port, user, password, database } = address
    const certifiedName = tls?.servername ?? host
    this.#address = address
    this.#socket = connect({ host, port, noDelay: true }).on('error', (error) => this.destroy(error))
    try {
      this.#driver = createConnection({
        // The driver gives Node no name for an IP address, and Node would then accept a certificate for "localhost".
        stream: Object.assign(this.#socket, { _host: certifiedName }),
        host: certifiedName,
        port,
        user,
        password,
        database,
        ssl: tls,
        // MySQL's default login needs the server's key where there is no TLS.
        allowPublicKeyRetrieval: true,
        connectTimeout: 0,
        // Without FOUND_ROWS, a row that an upsert leaves as it was is not counted.
        flags: ['-LOCAL_FILES', '-FOUND_ROWS'],
        maxPreparedStatements: 16,
        multipleStatements: true,
        rowsAsArray: true,
        decimalNumbers: true,
        trace: false,
      })
    } catch (error) {
      this.#socket.destroy()
      throw new ConfigError('BAD_OPTION', `Cannot connect to ${serverName(address)}: ${messageOf(error)}.`)
    }
    this.#driver.on('error', (error) => this.destroy(error))
  }

  /** False once it has failed, or the server may be about to close it. */
  get usable(): boolean {
    return !this.#failure && performance.now() - this.#lastSentAt < IDLE_MS
  }

  get maxPacketBytes(): number {
    return this.#maxPacketBytes
  }

  async open(): Promise<void> {
    const results = await this.run(SESSION, CONNECT_TIMEOUT_MS)
    // The driver follows SET NAMES by itself only where the server tracks the session's state.
    this.#driver.config.charsetNumber = Charsets.BINARY
    this.#maxPacketBytes = (results.at(-1) as [number][])[0][0] - KIB
  }

  /** Runs the statements in order, and stops at the first error. Each text statement gives one result. */
  run(statements: readonly Statement[], timeoutMs = REPLY_TIMEOUT_MS): Promise<Result[]> {
    return this.#run(statements, timeoutMs).catch((error) => Promise.reject(translate(error, this.#address)))
  }

  /** As `run`, but an error that leaves the session open is a result. */
  attempt(statements: readonly Statement[]): Promise<Result[] | ServerRefusal> {
    return this.#run(statements, REPLY_TIMEOUT_MS).catch((error) =>
      error.sqlState && !error.fatal ? new ServerRefusal(error) : Promise.reject(translate(error, this.#address)),
    )
  }

  /** The rows of all these queries. */
  async select<Columns extends unknown[]>(...queries: string[]): Promise<Columns[]> {
    return (await this.run(queries)).flat() as Columns[]
  }

  /** Says goodbye, so that the server counts no aborted client, but waits for no answer. */
  end(reason?: MillraceError): void {
    if (!this.#failure && !this.#rejectCall) this.#driver.end(() => {})
    this.destroy(reason ?? new Error('ended'))
  }

  /** The server rolls back what is open and frees the locks. A call in flight rejects. */
  destroy(reason: unknown): void {
    this.#failure ??= translate(reason, this.#address)
    this.#rejectCall?.(this.#failure)
    this.#socket.destroy()
  }

  async #run(statements: readonly Statement[], timeoutMs: number): Promise<Result[]> {
    const trips = toRoundTrips(statements, this.#maxPacketBytes)
    const tooLarge = trips.find(({ bytes }) => bytes > this.#maxPacketBytes)
    if (tooLarge) {
      throw new ConfigError(
        'MYSQL_PACKET_TOO_SMALL',
        `${serverName(this.#address)} cannot take a row this large. ` +
          `Raise its max_allowed_packet to at least ${Math.ceil((tooLarge.bytes + KIB) / MIB)}M.`,
      )
    }
    const results: Result[][] = []
    for (const trip of trips) results.push(await this.#send(trip, timeoutMs))
    return results.flat()
  }

  async #send({ statements, parameters }: RoundTrip, timeoutMs: number): Promise<Result[]> {
    if (this.#failure) throw this.#failure
    const { promise, resolve, reject } = Promise.withResolvers<Result[]>()
    const timer = setTimeout(() => {
      const message = `${serverName(this.#address)} did not answer within ${timeoutMs / 1000} s.`
      this.destroy(new UnavailableError('MYSQL_TIMEOUT', message))
    }, timeoutMs)
    this.#rejectCall = reject
    this.#lastSentAt = performance.now()
    const settle = (error: Error | null, results: unknown): void => {
      if (error) reject(error)
      else resolve((statements.length === 1 ? [results] : results) as Result[])
    }
    try {
      if (parameters) this.#driver.execute(statements[0], parameters, settle)
      else this.#driver.query(asBytes(statements.join(';')), settle)
      return await promise
    } finally {
      clearTimeout(timer)
      this.#rejectCall = undefined
    }
  }
}

/** The driver sends a binary session one byte for each character, and the server reads names as UTF-8. */
function asBytes(sql: string): string {
  return Buffer.byteLength(sql) === sql.length ? sql : Buffer.from(sql).toString('latin1')
}
