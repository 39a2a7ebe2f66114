import { ConfigError, type Duration, duration } from 'millrace'
import { z } from 'zod'

export interface Settings {
  readonly idle: Duration
  readonly maxWait: Duration
  readonly maxSize: number
  readonly retention: Duration
  readonly topicPrefix: string
  readonly inputTopic: string
  /** Requests are already keyed by `location_id`, so no repartition is needed. */
  readonly keyed: boolean
}

const SIZE_RULE = 'must be a whole number from 1 to 1000000'
const size = z.coerce.number(SIZE_RULE).int(SIZE_RULE).min(1, SIZE_RULE).max(1_000_000, SIZE_RULE)
const topicName = z.string().regex(/^[\w.-]{1,230}$/, 'must be 1 to 230 letters, digits, ".", "_" or "-"')

export function settingsFrom(env: NodeJS.ProcessEnv): Settings {
  const text = (name: string, fallback: string): string => env[name]?.trim() || fallback
  const time = (name: string, fallback: Duration): Duration => duration(text(name, fallback), name)

  function read<T>(name: string, fallback: string, schema: z.ZodType<T>): T {
    const { data, error } = schema.safeParse(text(name, fallback))
    if (!error) return data
    throw new ConfigError(
      'BAD_OPTION',
      `Bad setting: ${name} is '${text(name, fallback)}': ${error.issues[0].message}.`,
    )
  }

  const topicPrefix = read('WAREHOUSE_TOPIC_PREFIX', 'transfer', topicName)
  return {
    idle: time('WAREHOUSE_IDLE', '5m'),
    maxWait: time('WAREHOUSE_MAX_WAIT', '30m'),
    maxSize: read('WAREHOUSE_MAX_SIZE', '500', size),
    retention: time('WAREHOUSE_RETENTION', '90d'),
    topicPrefix,
    inputTopic: read('WAREHOUSE_INPUT_TOPIC', `${topicPrefix}-requests`, topicName),
    keyed: read('WAREHOUSE_KEYED', 'false', z.stringbool('must be true or false')),
  }
}
