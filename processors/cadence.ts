import { cronTimes } from '../core/cron.ts'
import { toMs } from '../core/units.ts'
import type { PeriodicPunctuator } from './processor.ts'

/** When a periodic punctuator fires. */
export interface Cadence {
  /** Differs whenever the times do, so that a stored time is not applied to a changed schedule. */
  readonly label: string
  readonly onStreamTime: boolean
  first(now: number): number
  /** The first time after `now`, for a punctuator that was due at `due`. */
  next(due: number, now: number): number
}

export function cadenceOf(punctuator: PeriodicPunctuator): Cadence {
  if ('cron' in punctuator) {
    const { cron, timeZone = 'UTC' } = punctuator
    const after = cronTimes(cron, timeZone)
    return { label: `${cron} ${timeZone}`, onStreamTime: false, first: after, next: (_, now) => after(now) }
  }
  const { every, time = 'wall-clock' } = punctuator
  const everyMs = toMs(every)
  const onStreamTime = time === 'stream'
  return {
    label: `${everyMs} ${time}`,
    onStreamTime,
    // As in Kafka Streams, stream time counts from the epoch, so the first record fires the punctuator.
    first: (now) => (onStreamTime ? 0 : now + everyMs),
    next: (due, now) => due + (Math.floor((now - due) / everyMs) + 1) * everyMs,
  }
}
