import { z } from 'zod'
import { cronOption } from '../core/cron.ts'
import { checkOptions } from '../core/options.ts'
import type { Duration, Retention, Size } from '../core/units.ts'
import { type AppOptions, appOptions, attemptsOption, PORT_RULE, portOption, tokenOption } from './app-options.ts'
import { defaultLogger, LOG_LEVELS } from './default-logger.ts'
import { type Environment, kafkaOf, mysqlOf, refuse, serverVariables, trimmed } from './server-variables.ts'

const DEFAULT_HTTP_PORT = '9464'
const variables = serverVariables.extend({
  MILLRACE_START: appOptions.shape.start,
  MILLRACE_MEMORY: appOptions.shape.memory,
  MILLRACE_CHECKPOINT_DELAY: appOptions.shape.checkpointDelay,
  MILLRACE_SESSION_TIMEOUT: appOptions.shape.sessionTimeout,
  MILLRACE_MAX_LAG: appOptions.shape.maxLag,
  MILLRACE_PRUNE_CRON: appOptions.shape.pruneCron,
  MILLRACE_DEAD_LETTER_RETENTION: appOptions.shape.deadLetterRetention,
  MILLRACE_REDRIVE_CRON: cronOption.optional(),
  MILLRACE_REDRIVE_ATTEMPTS: z.string().transform(Number).pipe(attemptsOption).optional(),
  MILLRACE_HTTP_PORT: z
    .string()
    .refine((port) => /^\d+$/.test(port) && portOption.safeParse(Number(port)).success, PORT_RULE)
    .default(DEFAULT_HTTP_PORT),
  MILLRACE_HTTP_TOKEN: tokenOption.optional(),
  MILLRACE_LOG_LEVEL: z.enum(LOG_LEVELS).optional(),
})

type Variables = z.output<typeof variables>
/** The options that `millrace run` takes from its variables. One that is empty counts as unset. */
export function optionsFromEnv(environment: Environment = process.env): AppOptions {
  const env = trimmed(environment)
  const checked = checkOptions('Bad setting', variables, env)
  return {
    kafka: kafkaOf(checked, environment),
    mysql: mysqlOf(checked),
    namespace: env.MILLRACE_NAMESPACE,
    start: env.MILLRACE_START,
    acceptChange: env.MILLRACE_ACCEPT_CHANGE,
    memory: env.MILLRACE_MEMORY as Size,
    checkpointDelay: env.MILLRACE_CHECKPOINT_DELAY as Duration,
    sessionTimeout: env.MILLRACE_SESSION_TIMEOUT as Duration,
    maxLag: env.MILLRACE_MAX_LAG as Duration,
    pruneCron: env.MILLRACE_PRUNE_CRON,
    deadLetterRetention: env.MILLRACE_DEAD_LETTER_RETENTION as Retention,
    redrive: redriveOf(checked),
    http: {
      port: Number(checked.MILLRACE_HTTP_PORT),
      host: env.MILLRACE_HTTP_HOST,
      token: checked.MILLRACE_HTTP_TOKEN,
    },
    logger: defaultLogger(checked.MILLRACE_LOG_LEVEL),
  }
}

function redriveOf({
  MILLRACE_REDRIVE_CRON: cron,
  MILLRACE_REDRIVE_ATTEMPTS: maxAttempts,
}: Variables): AppOptions['redrive'] {
  if (!cron && maxAttempts) refuse('MILLRACE_REDRIVE_CRON is missing, but MILLRACE_REDRIVE_ATTEMPTS is given')
  return cron ? { cron, maxAttempts } : undefined
}
