import { z } from 'zod'
import { cronOption } from '../core/cron.ts'
import type { Logger } from '../core/logger.ts'
import { callback, identifier } from '../core/options.ts'
import { type Duration, durationOption, type Retention, retentionOption, type Size, sizeOption } from '../core/units.ts'
import { type MysqlOptions, mysqlOptions } from '../state/mysql/mysql-options.ts'
import { DEFAULT_TUNING } from './instance/host.ts'
import { type KafkaOptions, kafkaOptions } from './kafka/kafka-options.ts'
import type { MetricsRegistry } from './metrics/app-metrics.ts'
import { DEFAULT_RESOLVED_MS } from './setup/make-plan.ts'
import { type StartPosition, startOption } from './setup/start-position.ts'

export interface AppOptions {
  readonly kafka: KafkaOptions
  readonly mysql: MysqlOptions
  /** Prefixes the group, the internal topics and the state, so that two deployments can share servers. */
  readonly namespace?: string
  /** Where the app first reads a topic. `earliest` by default. It has no effect on a topic that the app has read. */
  readonly start?: StartPosition
  /** The code from a `TOPOLOGY_CHANGED` error, to go ahead with that one change. */
  readonly acceptChange?: string
  /** For caches, fetched records and work not yet checkpointed. `256MiB` by default. */
  readonly memory?: Size
  /** The longest that finished work waits for its checkpoint under backlog. `3s` by default. */
  readonly checkpointDelay?: Duration
  /** How long the group waits for a silent instance before it moves that instance's tasks. `10s` by default. */
  readonly sessionTimeout?: Duration
  /** Producers are advised to slow down once the backlog would take longer than this to clear. `1m` by default. */
  readonly maxLag?: Duration
  /** When expired state is removed, as a cron expression in UTC. Hourly by default. */
  readonly pruneCron?: string
  /** How long dead letters are kept once they are resolved. `30d` by default. */
  readonly deadLetterRetention?: Retention
  /** Redrives each open dead letter on a schedule, in UTC, until it has failed `maxAttempts` more times: 5 by default. */
  readonly redrive?: { readonly cron: string; readonly maxAttempts?: number }
  /**
   * Serves the status page, `/metrics`, `/advice`, `/healthz` and `/readyz`. The host is `127.0.0.1` by default. Port 0 takes a free
   * one. The page is served only on loopback, or with `token`, only to those who give it.
   */
  readonly http?: { readonly port: number; readonly host?: string; readonly token?: string }
  /** JSON lines on standard error by default. */
  readonly logger?: Logger
  /** A prom-client registry. Several apps can share one. */
  readonly registry?: MetricsRegistry
}

export const PORT_RULE = 'must be a port from 0 to 65535'

export const portOption = z.int(PORT_RULE).min(0, PORT_RULE).max(65_535, PORT_RULE)

export const tokenOption = z.string().regex(/^[!-~]{16,512}$/, 'must be 16 to 512 ASCII characters, with no space')

export const attemptsOption = z.int('must be a whole number').min(1).max(1_000_000)

export const appOptions = z.strictObject({
  kafka: kafkaOptions,
  mysql: mysqlOptions,
  namespace: identifier.optional(),
  start: startOption.optional(),
  acceptChange: z.string().optional(),
  memory: sizeOption('32MiB').default(DEFAULT_TUNING.memoryBytes),
  checkpointDelay: durationOption.default(DEFAULT_TUNING.checkpointDelayMs),
  sessionTimeout: durationOption
    .refine((ms) => ms >= 6000 && ms <= 1_800_000, 'must be from 6s to 30m, as brokers allow')
    .default(DEFAULT_TUNING.sessionTimeoutMs),
  maxLag: durationOption.prefault('1m'),
  pruneCron: cronOption.default('17 * * * *'),
  deadLetterRetention: retentionOption.default(DEFAULT_RESOLVED_MS),
  redrive: z.strictObject({ cron: cronOption, maxAttempts: attemptsOption.default(5) }).optional(),
  http: z
    .strictObject({ port: portOption, host: z.string().min(1).default('127.0.0.1'), token: tokenOption.optional() })
    .optional(),
  logger: z.object({ info: callback, warn: callback, error: callback }).optional(),
  registry: z.object({ registerMetric: callback }, 'must be a prom-client registry').optional(),
})
