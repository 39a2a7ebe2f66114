import { z } from 'zod'
import type { Headers } from '../../core/headers.ts'
import type { Logger } from '../../core/logger.ts'
import { identifier } from '../../core/options.ts'
import { type Duration, durationOption, type Size, sizeOption } from '../../core/units.ts'
import type { MysqlOptions } from '../../state/mysql/mysql-options.ts'
import { appOptions } from '../app-options.ts'
import type { KafkaOptions } from '../kafka/kafka-options.ts'
import type { MetricsRegistry } from '../metrics/app-metrics.ts'

export interface PublisherOptions {
  /** The service's. Processes of one name share a spool, and their transactional ids begin with it. */
  readonly name: string
  readonly kafka: KafkaOptions
  /** Where records wait while Kafka is unreachable. Without it, `send` rejects after `timeout`. */
  readonly mysql?: MysqlOptions
  /** The consuming app's `/advice`. `share` is this process's part of the advised rate, 1 by default. */
  readonly advice?: { readonly url: string; readonly share?: number }
  /** How long `send` keeps trying while it can reach neither Kafka nor a spool. `1m` by default. */
  readonly timeout?: Duration
  /** `send` rejects while this much waits in memory. `32MiB` by default. */
  readonly memory?: Size
  readonly logger?: Logger
  readonly registry?: MetricsRegistry
}

export interface SendOptions {
  /** Records of one key keep their order. Null gives that up. */
  readonly key: string | number | null
  readonly headers?: Headers
  /** The present by default. */
  readonly timestamp?: number
}

const isPlainUrl = (text: string): boolean => /^https?:$/.test(URL.parse(text)?.protocol ?? '') && !text.includes('@')

export const publisherOptions = appOptions
  .pick({ kafka: true, mysql: true, logger: true, registry: true })
  .partial({ mysql: true })
  .extend({
    name: identifier,
    advice: z
      .strictObject({
        url: z.string().refine(isPlainUrl, 'must be an http or https URL with no credentials'),
        share: z.number().gt(0).max(1).default(1),
      })
      .optional(),
    timeout: durationOption.prefault('1m'),
    memory: sizeOption('1MiB').prefault('32MiB'),
  })

export type PublisherSettings = z.output<typeof publisherOptions>

export const sendOptions = z.strictObject({
  key: z.union([z.string(), z.number(), z.null()], 'must be a string, a whole number, or null for any partition'),
  headers: z.array(z.tuple([z.string(), z.union([z.string(), z.instanceof(Uint8Array), z.null()])])).optional(),
  timestamp: z.number().optional(),
})
