import { destination, pino, stdTimeFunctions } from 'pino'
import type { Logger } from '../core/logger.ts'

export const LOG_LEVELS = ['info', 'warn', 'error', 'silent'] as const

/** JSON lines on standard error. */
export function defaultLogger(level: (typeof LOG_LEVELS)[number] = 'info'): Logger {
  const formatters = { level: (label: string) => ({ level: label }) }
  return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, destination({ dest: 2, sync: true }))
}
