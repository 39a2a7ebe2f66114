import { inspect } from 'node:util'
import { RecordError } from './errors.ts'
import { HOUR_MS } from './units.ts'

/** An event time further ahead would carry stream time with it, and so close every gap until the clock caught up. */
const MAX_AHEAD_MS = HOUR_MS

export function checkEventTime(given: unknown, now: number): number {
  const time = typeof given === 'number' || given instanceof Date ? Math.floor(Number(given)) : Number.NaN
  if (time >= 0 && time <= now + MAX_AHEAD_MS) return time
  throw new RecordError(
    'BAD_TIMESTAMP',
    `An event time must be a Date or milliseconds since 1970, at most an hour ahead of the clock, not ${inspect(given)}.`,
  )
}

export function checkTimestamp(timestamp: number): void {
  if (Number.isSafeInteger(timestamp) && timestamp >= 0) return
  throw new RecordError('BAD_TIMESTAMP', `A timestamp must be whole milliseconds since 1970, not ${timestamp}.`)
}
