import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Servers } from '../../bench/servers.ts'
import { parseProgress } from '../../runtime/task/progress.ts'
import { countName } from '../../runtime/task/tally.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { type OrderTopic, PARTITIONS } from './orders.ts'

export type Variables = Readonly<Record<string, string>>

/** Keeps every batch open, however long the loading takes. */
export const NO_DEADLINES: Variables = { WAREHOUSE_IDLE: '1d', WAREHOUSE_MAX_WAIT: '1d' }

export const ROOT = join(import.meta.dirname, '..', '..')
const STALL_MS = 180_000
const LOG_CHARACTERS = 2000

const RUN = ['scripts/millrace', 'run', 'examples/warehouse/topology.ts']

/** One process, by default `millrace run`. */
export class Instance {
  readonly pid: number
  readonly #child: ChildProcess
  readonly port: number
  readonly #ended: Promise<unknown>
  #log = ''
  #signalled = false

  constructor(env: Variables, port: number, [program, ...args] = RUN) {
    this.port = port
    this.#child = spawn(program, args, {
      cwd: ROOT,
      env: { PATH: process.env.PATH, ...env, MILLRACE_HTTP_PORT: `${port}`, PORT: `${port}` },
      stdio: ['ignore', 'ignore', 'pipe'],
    })
    this.pid = this.#child.pid as number
    this.#child.stderr?.on('data', (chunk) => (this.#log = `${this.#log}${chunk}`.slice(-LOG_CHARACTERS)))
    const kill = (): void => void this.#child.kill('SIGKILL')
    process.once('exit', kill)
    this.#ended = once(this.#child, 'exit').then(() => process.off('exit', kill))
  }

  get log(): string {
    return this.#log
  }

  get crashed(): boolean {
    return !this.#signalled && (this.#child.exitCode ?? this.#child.signalCode) !== null
  }

  /** 0 until it serves its metrics. */
  async runningTasks(): Promise<number> {
    const metrics = await fetch(`http://127.0.0.1:${this.port}/metrics`).then(
      (reply) => reply.text(),
      () => '',
    )
    return [...metrics.matchAll(/^millrace_tasks\{.*state="running".* (\d+)$/gm)].reduce(
      (sum, [, count]) => sum + Number(count),
      0,
    )
  }

  /** Resolves once the process has ended. */
  async end(signal: NodeJS.Signals): Promise<void> {
    this.#signalled = true
    this.#child.kill(signal)
    await this.#ended
  }
}

/** The warehouse job in a namespace of its own. */
export class Job {
  static #count = 0
  readonly #namespace = `limits${++Job.#count}`
  readonly #app = `${this.#namespace}.warehouse`
  readonly #servers: Servers
  readonly env: Variables
  readonly #instances: Instance[] = []

  constructor(servers: Servers, input: OrderTopic, env: Variables) {
    this.#servers = servers
    this.env = {
      KAFKA_BROKERS: servers.kafka.brokers.join(','),
      MYSQL_URL: servers.mysql.url,
      MILLRACE_NAMESPACE: this.#namespace,
      MILLRACE_START: 'earliest',
      WAREHOUSE_TOPIC_PREFIX: this.#namespace,
      WAREHOUSE_INPUT_TOPIC: input.name,
      ...env,
    }
  }

  async start(command?: string[]): Promise<Instance> {
    if (this.#instances.length === 0) {
      const outputs = ['batches', 'amendments', 'dead-letters'].map((name) => [
        `${this.#namespace}-${name}`,
        PARTITIONS,
      ])
      await createTopics(this.#servers.kafka.brokers, Object.fromEntries(outputs))
    }
    const instance = new Instance(this.env, await freePort(), command)
    this.#instances.push(instance)
    return instance
  }

  /** Records that both stages have checkpointed. */
  async processed(): Promise<number> {
    const read = countName('read', `${this.#app}.by-warehouse.repartition`)
    const rows = await this.#servers
      .query(`SELECT progress FROM millrace_tasks WHERE app = '${this.#app}'`)
      .catch((error) => {
        if (error.code === 'ER_NO_SUCH_TABLE') return []
        throw error
      })
    return rows.reduce((sum, { progress }) => sum + (parseProgress(progress ?? undefined).counts[read] ?? 0), 0)
  }

  /** Throws unless MySQL holds exactly this many. */
  async checkOpenBatches(expected: number): Promise<void> {
    const [{ open }] = await this.#servers.query(
      `SELECT COUNT(*) AS open FROM millrace_rows
      WHERE store_id = (SELECT id FROM millrace_stores WHERE app = '${this.#app}' AND name = 'transfers-open')`,
    )
    if (open !== expected) throw new Error(`${open} batches are open, and ${expected} should be.`)
  }

  /** Throws if an instance crashes, or if `progress` stands still for long. */
  async reach(goal: number, progress = () => this.processed(), pollMs = 100): Promise<void> {
    let [last, movedAt] = [Number.NaN, 0]
    for (let now = await progress(); now < goal; now = await progress()) {
      if (now !== last) [last, movedAt] = [now, performance.now()]
      const crashed = this.#instances.find(({ crashed }) => crashed)
      if (crashed) throw new Error(`An instance crashed at ${now} of ${goal}. Its log ends:\n${crashed.log}`)
      if (performance.now() - movedAt > STALL_MS)
        throw new Error(`The job is stuck at ${now} of ${goal}. Its log ends:\n${this.#instances.at(-1)?.log}`)
      await sleep(pollMs)
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#instances.map((instance) => instance.end('SIGKILL')))
  }
}
