import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { type App, type AppOptions, createApp, optionsFromEnv } from 'millrace'
import { expect, onTestFinished } from 'vitest'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import type { TransferBatch } from '../../examples/warehouse/topics.ts'
import { warehouse } from '../../examples/warehouse/warehouse.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { type Outgoing, sender, type Tail, tail } from './kafka-client.ts'
import { freshDatabase, kafkaBrokers, uniqueName } from './services.ts'

export type Variables = Record<string, string>

export interface Launched {
  readonly child: ChildProcess
  /** The exit code, or the signal that ended it. */
  readonly ended: Promise<number | string>
  /** Standard output and error so far. */
  output(): string
}

export interface Cli extends Launched {
  readonly port: number
}

/** The warehouse job with topics and a namespace of its own. What it starts is stopped when the test ends. */
export interface Deployment {
  readonly env: Variables
  /** Of the app and its group. */
  readonly name: string
  readonly topics: Record<'requests' | 'batches' | 'amendments' | 'deadLetters', string>
  send(...records: Outgoing[]): Promise<void>
  batches(): Promise<Tail<TransferBatch>>
  createApp(env?: Variables, options?: Partial<AppOptions>): App
  /** Resolves once it is ready. */
  startApp(env?: Variables, options?: Partial<AppOptions>): Promise<App>
  runCli(env?: Variables): Promise<Cli>
  /** Runs a command to its end. */
  millrace(...args: string[]): Promise<{ status: number | string; stdout: string; stderr: string }>
}

export const ROOT: string = join(import.meta.dirname, '..', '..')

let database: Promise<string> | undefined

/** A request of one item, keyed by its order. */
export function order(order_id: string, location_id = 'WH-1', quantity = 1): { key: string; value: TransferRequest } {
  return { key: order_id, value: { order_id, location_id, items: [{ sku: 'S1', quantity }] } }
}

/** Runs a program with no variables but these and PATH, and kills it when the test ends. */
export function launch(command: string, args: readonly string[], env: Variables): Launched {
  const child = spawn(command, args, { cwd: ROOT, env: { PATH: process.env.PATH, ...env } })
  const ended = once(child, 'close').then(([code, signal]) => code ?? signal)
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  onTestFinished(async ({ task }) => {
    child.kill('SIGKILL')
    await ended
    if (task.result?.state === 'fail') console.error(`Process ${child.pid} wrote:\n${output.slice(-3000)}`)
  })
  return { child, ended, output: () => output }
}

export function get(port: number | undefined, path: string): Promise<Response> {
  return fetch(`http://127.0.0.1:${port}${path}`)
}

export async function deploy(variables: Variables = {}, partitions = 3): Promise<Deployment> {
  const prefix = uniqueName('job')
  const topics = {
    requests: `${prefix}-requests`,
    batches: `${prefix}-batches`,
    amendments: `${prefix}-amendments`,
    deadLetters: `${prefix}-dead-letters`,
  }
  const widths = Object.fromEntries(Object.values(topics).map((name) => [name, partitions]))
  await createTopics(kafkaBrokers!, widths, { 'max.message.bytes': 2 * 1024 * 1024 })
  database ??= freshDatabase()
  const env = {
    KAFKA_BROKERS: kafkaBrokers!.join(','),
    MYSQL_URL: await database,
    MILLRACE_NAMESPACE: prefix,
    MILLRACE_HTTP_PORT: '0',
    WAREHOUSE_TOPIC_PREFIX: prefix,
    ...variables,
  }
  const send = sender()

  function create(more: Variables = {}, options: Partial<AppOptions> = {}): App {
    const all = { ...env, MILLRACE_LOG_LEVEL: 'silent', ...more }
    const app = createApp(warehouse(settingsFrom(all)), { ...optionsFromEnv(all), ...options })
    onTestFinished(() => app.stop())
    return app
  }

  return {
    env,
    name: `${prefix}.warehouse`,
    topics,
    send: (...records) => send(topics.requests, records),
    batches: () => tail(topics.batches),
    createApp: create,
    async startApp(more, options) {
      const app = create(more, options)
      await app.start()
      await expect.poll(() => app.health().problems, { interval: 20 }).toEqual([])
      return app
    },
    async millrace(...args) {
      const { child, ended } = launch('scripts/millrace', args, env)
      const [status, stdout, stderr] = await Promise.all([ended, text(child.stdout!), text(child.stderr!)])
      return { status, stdout, stderr }
    },
    async runCli(more = {}) {
      const port = await freePort()
      const all = { ...env, MILLRACE_HTTP_PORT: String(port), ...more }
      return { port, ...launch('scripts/millrace', ['run', 'examples/warehouse/topology.ts'], all) }
    },
  }
}
