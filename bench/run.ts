import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../scripts/services/free-port.ts'
import { createTopics } from '../scripts/services/topics.ts'
import { type Program, Workspace } from '../scripts/services/workspace.ts'
import { createOrders } from './changes/orders-table.ts'
import type { Contender } from './contenders/contender.ts'
import type { Servers } from './servers.ts'
import type { Workload } from './workloads.ts'

const OUTPUTS = {
  warehouse: ['batches', 'amendments', 'dead-letters'],
  count: ['results'],
  filter: ['results'],
  'windowed-count': ['results'],
  'table-join': ['results'],
  'stream-join': ['results'],
  upsert: ['dead-letters'],
  'in-order': ['results'],
  calls: ['results'],
  attribution: ['results'],
}
/** Short, so that the last batches come out soon after the backlog ends. */
const IDLE = '3s'
const POLL_MS = 50
const STALL_MS = 120_000
/** The caller's own settings must not reach a contender. */
const SETTING = /^(KAFKA|MYSQL|MILLRACE|WAREHOUSE)_/

let runs = 0

/** One contender's processes on one workload, with their topics, database and folder. */
export class Run {
  readonly servers: Servers
  readonly workload: Workload
  readonly group: string
  readonly input: string
  /** From suffix to topic. */
  readonly outputs: ReadonlyMap<string, string>
  readonly #name = `run${++runs}x`
  readonly contender: Contender
  readonly #workspace = new Workspace('bench')
  #programs: Program[] = []
  #crash: Error | undefined

  /** With no `backlog`, the run gets an empty input topic of its own. */
  constructor(servers: Servers, contender: Contender, workload: Workload, backlog?: string) {
    this.servers = servers
    this.workload = workload
    this.contender = contender
    this.group = `${this.#name}.${workload.job}`
    this.input = backlog ?? `${this.#name}-requests`
    this.outputs = new Map(OUTPUTS[workload.job].map((suffix) => [suffix, `${this.#name}-${suffix}`]))
  }

  get database(): string {
    return this.#name
  }

  get pids(): number[] {
    return this.#programs.map(({ pid }) => pid)
  }

  /** Sets up, calls `work`, and removes all that the run made. */
  async within<T>(work: (run: Run) => Promise<T>): Promise<T> {
    const { kafka, query, deleteTopics } = this.servers
    const topics = [...this.outputs.values(), this.input].filter((topic) => topic.startsWith(this.#name))
    try {
      await createTopics(kafka.brokers, Object.fromEntries(topics.map((topic) => [topic, this.workload.partitions])))
      await query(`CREATE DATABASE ${this.#name}`)
      if (this.workload.job === 'upsert') await query(createOrders(this.#name))
      return await work(this)
    } finally {
      this.#programs = []
      await this.#workspace.close()
      await deleteTopics(this.#name)
      await query(`DROP DATABASE IF EXISTS ${this.#name}`)
      await query('RESET BINARY LOGS AND GTIDS')
    }
  }

  async start(timed = true): Promise<void> {
    const { name, processes, command } = this.contender
    const unset = Object.keys(process.env).flatMap((variable) => (SETTING.test(variable) ? ['-u', variable] : []))
    for (let index = 1; index <= processes; index++) {
      const variables = Object.entries({ ...this.#variables(), MILLRACE_HTTP_PORT: await freePort() })
      const args = [...unset, ...variables.map((pair) => pair.join('=')), ...command(this.workload.job, timed)]
      const program = await this.#workspace.start(`${name}-${index}`, 'env', args)
      this.#programs.push(program)
      void program.ended.then((status) => {
        if (this.#programs.includes(program)) this.#crash ??= program.failure(`ended with ${status}`)
      })
    }
  }

  /** Stops the processes gracefully. */
  async stop(): Promise<void> {
    const programs = this.#programs.splice(0)
    let left = programs.length
    for (const program of programs) {
      program.kill('SIGTERM')
      void program.ended.then(() => left--)
    }
    await this.until(() => (left > 0 ? `${left} processes have not stopped` : undefined))
  }

  /** Polls until `missing` returns nothing. Fails if a process ends, or if the answer stays the same for too long. */
  async until(missing: () => Promise<string | undefined> | string | undefined): Promise<void> {
    for (let last: string | undefined, since = 0; ; await sleep(POLL_MS)) {
      if (this.#crash) throw this.#crash
      const answer = await missing()
      if (answer === undefined) return
      if (answer !== last) [last, since] = [answer, performance.now()]
      if (performance.now() - since < STALL_MS) continue
      const stalled = `made no progress for ${STALL_MS / 1000} s: ${answer}`
      throw this.#programs[0]?.failure(stalled) ?? new Error(`${this.contender.label} ${stalled}.`)
    }
  }

  #variables(): Record<string, string | number | boolean> {
    const { keyed, maxSize, maxWait, concurrency = 1, badKey = '' } = this.workload
    return {
      KAFKA_BROKERS: this.servers.kafka.brokers.join(),
      MYSQL_URL: new URL(this.#name, this.servers.mysql.url).href,
      BENCH_GROUP: this.group,
      BENCH_CONCURRENCY: concurrency,
      BENCH_BAD_KEY: badKey,
      MILLRACE_NAMESPACE: this.#name,
      MILLRACE_START: 'earliest',
      WAREHOUSE_TOPIC_PREFIX: this.#name,
      WAREHOUSE_INPUT_TOPIC: this.input,
      WAREHOUSE_KEYED: keyed,
      WAREHOUSE_MAX_SIZE: maxSize,
      WAREHOUSE_MAX_WAIT: maxWait,
      WAREHOUSE_IDLE: IDLE,
    }
  }
}
