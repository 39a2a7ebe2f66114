import type { Socket } from 'node:net'
import { createConnection, type RowDataPacket } from 'mysql2/promise'
import { onTestFinished } from 'vitest'
import { type Logger, silentLogger } from '../../core/logger.ts'
import type { Backend } from '../../state/backend.ts'
import { createMysqlBackend } from '../../state/mysql/mysql-backend.ts'
import type { MysqlOptions } from '../../state/mysql/mysql-options.ts'
import { CATALOG } from './checkpoints.ts'
import { startProxy } from './proxy.ts'

/** Closed after the test, like all else here. */
export function newBackend(options: MysqlOptions, app = 'shop', logger: Logger = silentLogger): Backend {
  const backend = createMysqlBackend(app, options, logger)
  onTestFinished(() => backend.close())
  return backend
}

/** Open, with `CATALOG` registered. */
export async function startBackend(options: MysqlOptions, app?: string, logger?: Logger): Promise<Backend> {
  const backend = newBackend(options, app, logger)
  await backend.open()
  await backend.register(CATALOG)
  return backend
}

export function warningsInto(messages: string[]): Logger {
  return { ...silentLogger, warn: (_, message) => messages.push(message) }
}

/** A session of the test's own. A query gives its first column as text. */
export async function sqlSession(url: string): Promise<(sql: string) => Promise<string[]>> {
  const connection = await createConnection({ uri: url, rowsAsArray: true })
  connection.on('error', () => {})
  onTestFinished(() => connection.destroy())
  return async (sql) => {
    const [rows] = await connection.query<RowDataPacket[]>(sql)
    return Array.isArray(rows) ? rows.map((row) => String(row[0])) : []
  }
}

export interface Relay {
  readonly url: string
  /** How many of its connections the client has not closed. */
  readonly open: number
  /** How many times a client sent after it was answered. */
  readonly roundTrips: number
  /** Resolves when a client sends `text`. That and all that follows, closing too, is kept from MySQL until `resume`. */
  holdAt(text: string): Promise<void>
  resume(): void
}

/** Stands between a backend and the test's MySQL. */
export async function startRelay(mysqlUrl: string): Promise<Relay> {
  const url = new URL(mysqlUrl)
  const target = { host: url.hostname, port: Number(url.port || 3306) }
  const clients = new Set<Socket>()
  let trigger: { text: string; resolve: () => void } | undefined
  let held: (() => void)[] | undefined
  let roundTrips = 0
  const pass = (send: () => void) => (held ? held.push(send) : send())

  const proxy = await startProxy(target, (client, upstream) => {
    let answered = true
    clients.add(client)
    client.on('data', (bytes) => {
      if (trigger && bytes.includes(trigger.text)) {
        held ??= []
        trigger.resolve()
      }
      if (answered) roundTrips++
      answered = false
      pass(() => upstream.write(bytes))
    })
    upstream.on('data', (bytes) => {
      answered = true
      pass(() => client.write(bytes))
    })
    client.on('close', () => {
      clients.delete(client)
      pass(() => upstream.end())
    })
    upstream.on('close', () => pass(() => client.end()))
  })
  onTestFinished(proxy.close)
  url.host = `127.0.0.1:${proxy.port}`

  return {
    url: url.href,
    get open() {
      return clients.size
    },
    get roundTrips() {
      return roundTrips
    },
    holdAt: (text) =>
      new Promise((resolve) => {
        trigger = { text, resolve }
      }),
    resume() {
      const sends = held ?? []
      held = undefined
      trigger = undefined
      for (const send of sends) send()
    },
  }
}
