import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import { ConfigError, messageOf } from '../core/errors.ts'
import type { Logger } from '../core/logger.ts'
import { checkOptions } from '../core/options.ts'
import { type Duration, durationOption } from '../core/units.ts'
import { isTopology, type Topology } from '../topology/topology.ts'
import { type Admin, createAdmin } from './admin/admin.ts'
import { type AdminHost, adminHostOf } from './admin/admin-host.ts'
import { type Advice, Advisor } from './admin/advisor.ts'
import { type AppOptions, appOptions } from './app-options.ts'
import { appLogger } from './default-logger.ts'
import { startHousekeeping } from './housekeeping.ts'
import { type Health, type HttpServer, serve } from './http/http-server.ts'
import { StatusPage } from './http/status-page.ts'
import { DEFAULT_TUNING } from './instance/host.ts'
import { Instance } from './instance/instance.ts'
import { AppMetrics } from './metrics/app-metrics.ts'
import { checkEncoders } from './prepare-serdes.ts'
import { ServerClock } from './server-clock.ts'
import { appName, makePlan } from './setup/make-plan.ts'

export interface App {
  /** Resolves once connected and checked, without waiting for tasks. If it rejects, nothing is left running. */
  start(): Promise<void>
  /**
   * Checkpoints, leaves the group and closes every connection. After `timeout`, `20s` by default, it closes them
   * regardless, and the next owner takes over as after a crash. It may be called at any time, and more than once.
   */
  stop(options?: { readonly timeout?: Duration }): Promise<void>
  health(): Health
  /** The rate that each source's producers should keep to. Usable between `start` and `stop`. */
  advice(): Promise<Advice>
  /** In Prometheus' text format. */
  metrics(): Promise<string>
  /** The port that the `http` option is listening on. */
  readonly httpPort: number | undefined
  /** Usable between `start` and `stop`. */
  readonly admin: Admin
}

/** One instance of a topology. Run as many as you like with the same options; they share the tasks. */
export function createApp(topology: Topology, options: AppOptions): App {
  checkOptions('createApp()', z.custom(isTopology, 'must come from topology()'), topology)
  return new LiveApp(topology, options)
}

const START_PATIENCE_MS = 30_000
const SLOW_SERVER = ['KAFKA_TIMEOUT', 'MYSQL_TIMEOUT']

const stopOptions = z.strictObject({ timeout: durationOption.prefault('20s') })

class LiveApp implements App {
  readonly admin = createAdmin(() => this.#running())
  readonly #topology: Topology
  readonly #name: string
  readonly #options: z.output<typeof appOptions>
  readonly #logger: Logger
  readonly #metrics: AppMetrics
  /** Run in reverse order. */
  readonly #cleanUps: (() => unknown)[] = []
  #server: HttpServer | undefined
  #instance: Instance | undefined
  #adminHost: AdminHost | undefined
  #advisor: Advisor | undefined
  #starting: Promise<void> | undefined
  #stopping: Promise<void> | undefined
  #defect: string | undefined

  constructor(topology: Topology, options: AppOptions) {
    this.#options = checkOptions('createApp()', appOptions, options)
    this.#topology = topology
    this.#name = appName(topology, options.namespace)
    this.#metrics = new AppMetrics(this.#name, topology, options.registry)
    this.#logger = appLogger(options.logger, { app: this.#name })
  }

  get httpPort(): number | undefined {
    return this.#server?.port
  }

  start(): Promise<void> {
    if (this.#stopping) return Promise.reject(stopped())
    this.#starting ??= this.#startPatiently().catch((error) => {
      this.#starting = undefined
      throw this.#stopping ? stopped() : error
    })
    return this.#starting
  }

  async stop(options = {}): Promise<void> {
    const { timeout } = checkOptions('stop()', stopOptions, options)
    this.#stopping ??= this.#stop(timeout)
    return this.#stopping
  }

  health(): Health {
    const instance = this.#instance
    const phase = this.#stopping
      ? 'stopping'
      : !instance
        ? 'starting'
        : !instance.joined
          ? 'joining the group'
          : undefined
    const problems = [this.#defect, phase, ...(instance?.problems.list() ?? [])].filter(
      (problem) => problem !== undefined,
    )
    return { live: !this.#defect, ready: problems.length === 0, problems }
  }

  async advice(): Promise<Advice> {
    this.#advisor ??= new Advisor(this.#running(), this.#options.maxLag)
    const advice = await this.#advisor.advice()
    this.#metrics.advised(advice)
    return advice
  }

  metrics(): Promise<string> {
    return this.#metrics.registry.metrics()
  }

  #running(): AdminHost {
    if (this.#adminHost && !this.#stopping) return this.#adminHost
    throw new ConfigError('NOT_RUNNING', 'The app is not running. Use admin after start() and before stop().')
  }

  /** A server that is only busy, as when every instance starts at once, gets more time than one call allows. */
  async #startPatiently(): Promise<void> {
    for (const giveUpAt = performance.now() + START_PATIENCE_MS; ; ) {
      try {
        return await this.#start()
      } catch (error) {
        await this.#cleanUp()
        const { code, message } = Object(error)
        if (!SLOW_SERVER.includes(code) || this.#stopping || performance.now() > giveUpAt) throw error
        this.#logger.warn({ code }, `${message} Trying again.`)
      }
    }
  }

  async #start(): Promise<void> {
    const { kafka, mysql, http, start, acceptChange, memory, checkpointDelay, sessionTimeout, deadLetterRetention } =
      this.#options
    const logger = this.#logger
    if (http && !this.#stopping) {
      const page = new StatusPage(
        this.#name,
        () => this.#running(),
        () => this.health().problems,
      )
      const server = await serve(this, page, this.#metrics.registry.contentType, http)
      this.#server = server
      this.#cleanUps.push(() => {
        this.#server = undefined
        server.close()
      })
    }
    // Loaded late, because they are slow to load, and tests and `replay` import this file without needing them.
    const { createMysqlBackend } = await import('../state/mysql/mysql-backend.ts')
    const { createKafkaTransport } = await import('./kafka/kafka-transport.ts')
    if (this.#stopping) throw stopped()
    const backend = createMysqlBackend(this.#name, mysql, logger, (...ms) => this.#metrics.usedConnection(...ms))
    const transport = createKafkaTransport(kafka, logger)
    this.#cleanUps.push(() => Promise.all([backend.close(), transport.close()]))
    await backend.open()
    const clock = new ServerClock(() => backend.now())
    await clock.sync()
    await checkEncoders(this.#topology)
    const plan = await makePlan(
      { backend, transport, logger, start, acceptChange, resolvedMs: deadLetterRetention },
      this.#topology,
      this.#name,
    )
    if (this.#stopping) throw stopped()

    const tuning = {
      ...DEFAULT_TUNING,
      memoryBytes: memory,
      checkpointDelayMs: checkpointDelay,
      sessionTimeoutMs: sessionTimeout,
    }
    const instance = new Instance({
      plan,
      backend,
      transport,
      clock,
      logger,
      tuning,
      observer: this.#metrics,
      newId: randomUUID,
    })
    this.#instance = instance
    this.#adminHost = adminHostOf(instance.host)
    instance.running.catch((error) => {
      this.#defect = `defect: ${messageOf(error)}`
      logger.error({ stack: Object(error).stack }, 'The instance has failed, and needs a restart')
      return instance.leave()
    })
    this.#cleanUps.push(this.#metrics.watch(instance), startHousekeeping(instance, clock, this.#options))
    logger.info({ httpPort: this.httpPort }, 'Started')
  }

  async #stop(timeoutMs: number): Promise<void> {
    const clean = await this.#instance?.stop(timeoutMs)
    await this.#cleanUp()
    await this.#starting?.catch(() => {})
    if (clean) this.#logger.info({}, 'Stopped')
    else if (this.#instance)
      this.#logger.warn({}, 'Stopped without a last checkpoint. The next owner repeats that work')
  }

  async #cleanUp(): Promise<void> {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp()
  }
}

function stopped(): ConfigError {
  return new ConfigError('APP_STOPPED', 'The app has been stopped. To run again, create another.')
}
