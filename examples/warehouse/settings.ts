import { ConfigError, type Duration, duration, type Partitioner, toMs } from 'millrace'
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
  /** How keyed requests are placed. Otherwise the first good requests decide. */
  readonly partitioner?: Partitioner
}

const SIZE_RULE = 'must be a whole number from 1 to 1000000'
const size = z
  .string()
  .regex(/^\d+$/, SIZE_RULE)
  .transform(Number)
  .refine((count) => count >= 1 && count <= 1_000_000, SIZE_RULE)
const topicName = z
  .string()
  .regex(/^(?!\.\.?$)[\w.-]{1,230}$/, 'must be 1 to 230 letters, digits, ".", "_" or "-", but not "." or ".."')
const partitioner = z.enum(['', 'java', 'librdkafka'], 'must be java or librdkafka')
const OUTPUTS = ['batches', 'amendments', 'dead-letters']

function refuse(name: string, value: string, rule: string): never {
  // A URL in the wrong variable may carry a password.
  const shown = /@|:\/\//.test(value) ? 'not valid (its value is hidden)' : `'${value}'`
  throw new ConfigError('BAD_OPTION', `Bad setting: ${name} is ${shown}: ${rule}.`)
}

export function settingsFrom(env: NodeJS.ProcessEnv): Settings {
  const text = (name: string, fallback: string): string => env[name]?.trim() || fallback
  const time = (name: string, fallback: Duration): Duration => duration(text(name, fallback), name)

  function read<T>(name: string, fallback: string, schema: z.ZodType<T>): T {
    const { data, error } = schema.safeParse(text(name, fallback))
    return error ? refuse(name, text(name, fallback), error.issues[0].message) : data
  }

  const maxWait = time('WAREHOUSE_MAX_WAIT', '30m')
  const retention = time('WAREHOUSE_RETENTION', '90d')
  if (toMs(maxWait) >= toMs(retention)) {
    refuse('WAREHOUSE_MAX_WAIT', maxWait, `must be shorter than WAREHOUSE_RETENTION, which is '${retention}'`)
  }
  const topicPrefix = read('WAREHOUSE_TOPIC_PREFIX', 'transfer', topicName)
  const inputTopic = read('WAREHOUSE_INPUT_TOPIC', `${topicPrefix}-requests`, topicName)
  if (OUTPUTS.some((output) => inputTopic === `${topicPrefix}-${output}`)) {
    refuse('WAREHOUSE_INPUT_TOPIC', inputTopic, 'must not be a topic that the job writes')
  }
  return {
    idle: time('WAREHOUSE_IDLE', '5m'),
    maxWait,
    maxSize: read('WAREHOUSE_MAX_SIZE', '500', size),
    retention,
    topicPrefix,
    inputTopic,
    keyed: read('WAREHOUSE_KEYED', 'false', z.stringbool('must be true or false')),
    partitioner: read('WAREHOUSE_PARTITIONER', '', partitioner) || undefined,
  }
}
