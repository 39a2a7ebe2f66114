import { readFile, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { freePort } from '../../scripts/services/free-port.ts'
import type { Program, Workspace } from '../../scripts/services/workspace.ts'
import { APPS } from './examples.ts'
import { WINDOWS } from './job.ts'
import type { Servers } from './servers.ts'
import { waitFor } from './wait-for.ts'
import { Wiretap } from './wiretap.ts'

const ROOT = join(import.meta.dirname, '..', '..')
const START_TIMEOUT_MS = 120_000
/** The instance gives its last checkpoint 20 s. */
const STOP_TIMEOUT_MS = 40_000

/** One process that hosts every app, and those that replace it. Nothing restarts a process that ends by itself. */
export class Instance {
  readonly name: string
  /** By app, so that a cut can be aimed at one. */
  readonly wiretaps: ReadonlyMap<string, Wiretap> = new Map(APPS.map((app) => [app, new Wiretap()]))
  /** What an operator would have had to answer with a restart. */
  readonly failures: string[] = []
  readonly #workspace: Workspace
  readonly #servers: Servers
  readonly #skewFile: string
  readonly #httpPorts = new Map<string, number>()
  #env: NodeJS.ProcessEnv = {}
  #program: Program | undefined

  constructor(name: string, workspace: Workspace, servers: Servers) {
    this.name = name
    this.#workspace = workspace
    this.#servers = servers
    this.#skewFile = join(workspace.folder, `${name}.skew`)
  }

  async deploy(remoteUrl: string): Promise<void> {
    const { kafka, mysql } = this.#servers
    const brokerPorts = kafka.nodes.map(({ port }) => port)
    const variables: Record<string, NodeJS.ProcessEnv> = {}
    for (const [app, wiretap] of this.wiretaps) {
      const { brokers, mysqlUrl } = await wiretap.open(brokerPorts, mysql.url)
      const port = await freePort()
      this.#httpPorts.set(app, port)
      variables[app] = { KAFKA_BROKERS: brokers.join(','), MYSQL_URL: mysqlUrl, MILLRACE_HTTP_PORT: String(port) }
    }
    this.#env = {
      PATH: process.env.PATH,
      CHAOS_APPS: JSON.stringify(variables),
      MILLRACE_HTTP_HOST: '127.0.0.1',
      WAREHOUSE_IDLE: `${WINDOWS.idleMs}ms`,
      WAREHOUSE_MAX_WAIT: `${WINDOWS.maxWaitMs}ms`,
      WAREHOUSE_MAX_SIZE: String(WINDOWS.maxSize),
      NODE_OPTIONS: `--import=${new URL('skewed-clock.ts', import.meta.url)}`,
      CHAOS_REMOTE_URL: remoteUrl,
      CHAOS_SKEW_FILE: this.#skewFile,
    }
    await this.start()
  }

  /** An app refuses to start while a server is down, so a start that met an outage is made again. */
  async start(): Promise<void> {
    const args = [join(import.meta.dirname, 'host.ts')]
    for (;;) {
      const launchedAt = performance.now()
      const program = await this.#workspace.start(this.name, join(ROOT, 'scripts/with-node'), args, this.#env)
      let status: number | string | undefined
      void program.ended.then((ended) => {
        status = ended
        if (this.#program === program) this.failures.push(`${this.name} ended by itself with ${ended}`)
      })
      const started = async () => (await this.failing())?.every((problem) => !problem.endsWith(' starting')) === true
      const over = async () => status !== undefined || (await started())
      if (!(await waitFor(START_TIMEOUT_MS, over))) throw program.failure('is still starting')
      if (status === undefined) {
        this.#program = program
        return
      }
      if (!this.#servers.disturbedSince(launchedAt)) throw program.failure(`ended with ${status} on healthy servers`)
      await waitFor(START_TIMEOUT_MS, () => !this.#servers.disturbedSince(performance.now()))
    }
  }

  /** What each app's `/readyz` names as failing, after the app's name. Undefined if any does not answer. */
  async failing(): Promise<string[] | undefined> {
    const answers = [...this.#httpPorts].map(async ([app, port]) => {
      const response = await fetch(`http://127.0.0.1:${port}/readyz`, { signal: AbortSignal.timeout(2000) })
      return ((await response.json()) as { failing: string[] }).failing.map((problem) => `${app} ${problem}`)
    })
    return (await Promise.all(answers).catch(() => undefined))?.flat()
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
