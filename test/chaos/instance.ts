import { readFile, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { freePort } from '../../scripts/services/free-port.ts'
import type { Program, Workspace } from '../../scripts/services/workspace.ts'
import { WINDOWS } from './job.ts'
import type { Servers } from './servers.ts'
import { waitFor } from './wait-for.ts'
import { Wiretap } from './wiretap.ts'

const ROOT = join(import.meta.dirname, '..', '..')
const START_TIMEOUT_MS = 120_000
/** The instance gives its last checkpoint 20 s. */
const STOP_TIMEOUT_MS = 40_000

/** One `millrace run` process and those that replace it. Nothing restarts a process that ends by itself. */
export class Instance {
  readonly name: string
  readonly wiretap = new Wiretap()
  /** What an operator would have had to answer with a restart. */
  readonly failures: string[] = []
  readonly #workspace: Workspace
  readonly #servers: Servers
  readonly #skewFile: string
  #env: NodeJS.ProcessEnv = {}
  #program: Program | undefined

  constructor(name: string, workspace: Workspace, servers: Servers) {
    this.name = name
    this.#workspace = workspace
    this.#servers = servers
    this.#skewFile = join(workspace.folder, `${name}.skew`)
  }

  async deploy(): Promise<void> {
    const { kafka, mysql } = this.#servers
    const brokerPorts = kafka.nodes.map(({ port }) => port)
    const { brokers, mysqlUrl } = await this.wiretap.open(brokerPorts, mysql.url)
    this.#env = {
      PATH: process.env.PATH,
      KAFKA_BROKERS: brokers.join(','),
      MYSQL_URL: mysqlUrl,
      MILLRACE_HTTP_PORT: String(await freePort()),
      WAREHOUSE_IDLE: `${WINDOWS.idleMs}ms`,
      WAREHOUSE_MAX_WAIT: `${WINDOWS.maxWaitMs}ms`,
      WAREHOUSE_MAX_SIZE: String(WINDOWS.maxSize),
      NODE_OPTIONS: `--import=${new URL('skewed-clock.ts', import.meta.url)}`,
      CHAOS_SKEW_FILE: this.#skewFile,
    }
    await this.start()
  }

  /** `millrace run` refuses to start while a server is down, so a start that met an outage is made again. */
  async start(): Promise<void> {
    const args = ['run', join(ROOT, 'examples/warehouse/topology.ts')]
    for (;;) {
      const launchedAt = performance.now()
      const program = await this.#workspace.start(this.name, join(ROOT, 'scripts/millrace'), args, this.#env)
      let status: number | string | undefined
      void program.ended.then((ended) => {
        status = ended
        if (this.#program === program) this.failures.push(`${this.name} ended by itself with ${ended}`)
      })
      const over = async () => status !== undefined || (await this.failing())?.includes('starting') === false
      if (!(await waitFor(START_TIMEOUT_MS, over))) throw program.failure('is still starting')
      if (status === undefined) {
        this.#program = program
        return
      }
      if (!this.#servers.disturbedSince(launchedAt)) throw program.failure(`ended with ${status} on healthy servers`)
      await waitFor(START_TIMEOUT_MS, () => !this.#servers.disturbedSince(performance.now()))
    }
  }

  /** What `/readyz` names as failing, or undefined if it does not answer. */
  async failing(): Promise<string[] | undefined> {
    const url = `http://127.0.0.1:${this.#env.MILLRACE_HTTP_PORT}/readyz`
    return fetch(url, { signal: AbortSignal.timeout(2000) })
      .then(async (response) => ((await response.json()) as { failing: string[] }).failing)
      .catch(() => undefined)
  }

  async isReady(): Promise<boolean> {
    return (await this.failing())?.length === 0
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT' | 'SIGUSR2'): void {
    this.#program?.kill(signal)
  }

  /** Whether the process ended as that signal should end it. */
  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<boolean> {
    const program = this.#program!
    this.#program = undefined
    program.kill(signal)
    const timer = setTimeout(() => program.kill('SIGKILL'), STOP_TIMEOUT_MS)
    const status = await program.ended
    clearTimeout(timer)
    const expected = status === (signal === 'SIGTERM' ? 0 : signal)
    if (!expected) this.failures.push(`${this.name} ended with ${status} after ${signal}`)
    return expected
  }

  /** Whether the process now sees the shifted time. It does so until it ends or is skewed again. */
  async skew(skewMs: number): Promise<boolean> {
    const seenFile = `${this.#skewFile}.seen`
    await rm(seenFile, { force: true })
    await writeFile(this.#skewFile, String(skewMs))
    this.signal('SIGUSR2')
    return waitFor(5000, async () => {
      const seen = Date.parse(await readFile(seenFile, 'utf8'))
      return Math.abs(seen - Date.now() - skewMs) < Math.abs(skewMs) / 2
    })
  }
}
