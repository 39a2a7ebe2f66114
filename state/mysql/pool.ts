import type { ConnectionOptions } from 'node:tls'
import type { SslOptions } from 'mysql2'
import { UnavailableError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { Connection, type Result } from './connection.ts'
import { serverName } from './mysql-errors.ts'
import { type MysqlOptions, mysqlOptions } from './mysql-options.ts'
import { type MysqlAddress, parseMysqlUrl } from './mysql-url.ts'
import { IDLE_MS, REPLY_TIMEOUT_MS } from './timings.ts'

const MAX_CONNECTIONS = 8

/** Hears how long a connection was waited for, and then how long it was held. */
export type OnUse = (waitedMs: number, heldMs: number) => void

/**
 * Lends connections, and opens them as needed. mysql2's own pool can neither bound the wait for a connection nor end
 * one whose server is silent.
 */
export class Pool {
  readonly address: MysqlAddress
  readonly #tls: (ConnectionOptions & SslOptions) | undefined
  readonly #onUse: OnUse | undefined
  readonly #lent = new Set<Connection>()
  readonly #waiting = new Set<PromiseWithResolvers<void>>()
  #idle: Connection[] = []
  #freeTurns = MAX_CONNECTIONS
  #sweeper: NodeJS.Timeout | undefined
  #closed = false

  constructor(options: MysqlOptions, onUse?: OnUse) {
    this.#onUse = onUse
    const { url, tls } = checkOptions('Bad MySQL options', mysqlOptions, options)
    this.address = parseMysqlUrl(url) as MysqlAddress
    this.#tls = tls
      ? ({ ...(tls === true ? {} : tls), verifyIdentity: true } as SslOptions & ConnectionOptions)
      : undefined
  }

  /** If `work` throws, the connection is destroyed: a later BEGIN on it would commit half-written work. */
  async use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const askedAt = performance.now()
    let lentAt: number | undefined
    try {
      if (this.#freeTurns > 0) this.#freeTurns--
      else await this.#waitForTurn()
      lentAt = performance.now()
      return await this.#lend(work)
    } finally {
      const now = performance.now()
      if (lentAt !== undefined) this.#passTurn()
      this.#onUse?.((lentAt ?? now) - askedAt, now - (lentAt ?? now))
    }
  }

  async run(statements: readonly string[]): Promise<Result[]> {
    return statements.length === 0 ? [] : this.use((connection) => connection.run(statements))
  }

  /** The rows of all these queries. */
  async select<Columns extends unknown[]>(...queries: string[]): Promise<Columns[]> {
    return (await this.run(queries)).flat() as Columns[]
  }

  close(): void {
    this.#closed = true
    clearInterval(this.#sweeper)
    for (const { reject } of this.#waiting) reject(this.#closedError())
    this.#waiting.clear()
    for (const connection of [...this.#idle.splice(0), ...this.#lent]) connection.end(this.#closedError())
  }

  async #lend<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    if (this.#closed) throw this.#closedError()
    this.#sweep()
    this.#sweeper ??= setInterval(() => this.#sweep(), IDLE_MS / 2).unref()
    const reused = this.#idle.pop()
    const connection = reused ?? new Connection(this.address, this.#tls)
    this.#lent.add(connection)
    try {
      if (!reused) await connection.open()
      const result = await work(connection)
      this.#idle.push(connection)
      return result
    } catch (error) {
      connection.destroy(new Error('abandoned'))
      throw error
    } finally {
      this.#lent.delete(connection)
    }
  }

  #sweep(): void {
    this.#idle = this.#idle.filter((connection) => {
      if (connection.usable) return true
      connection.end()
      return false
    })
  }

  async #waitForTurn(): Promise<void> {
    const turn = Promise.withResolvers<void>()
    const timer = setTimeout(() => {
      const message = `No connection to ${serverName(this.address)} came free within ${REPLY_TIMEOUT_MS / 1000} s.`
      this.#waiting.delete(turn)
      turn.reject(new UnavailableError('MYSQL_TIMEOUT', message))
    }, REPLY_TIMEOUT_MS)
    this.#waiting.add(turn)
    await turn.promise.finally(() => clearTimeout(timer))
  }

  #passTurn(): void {
    const [next] = this.#waiting
    this.#waiting.delete(next)
    if (next) next.resolve()
    else this.#freeTurns++
  }

  #closedError(): UnavailableError {
    return new UnavailableError('BACKEND_CLOSED', `The connections to ${serverName(this.address)} were closed.`)
  }
}
