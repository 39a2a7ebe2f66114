import { destination, pino, stdTimeFunctions } from 'pino'
import type { Logger } from '../core/logger.ts'

export const LOG_LEVELS = ['info', 'warn', 'error', 'silent'] as const

/** Adds `own` to the fields of every line. */
export function appLogger(given: Logger | undefined, own: object): Logger {
  const logger = given ?? defaultLogger()
  const log = (level: keyof Logger) => (fields: object, message: string) =>
    logger[level]({ ...own, ...fields }, message)
  return { info: log('info'), warn: log('warn'), error: log('error') }
}

/** JSON lines on standard error. */
export function defaultLogger(level: (typeof LOG_LEVELS)[number] = 'info'): Logger {
  const formatters = { level: (label: string) => ({ level: label }) }
  return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, destination({ dest: 2, sync: true }))
}
