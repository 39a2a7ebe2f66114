import { createTask, schedule, validate } from 'node-cron'
import { z } from 'zod'
import type { Cancel } from './clock.ts'

export const cronOption = z.string().refine(validate, 'must be a cron expression, such as "0 3 * * *"')

export const timeZoneOption = z.string().refine((timeZone) => {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }))
  } catch {
    return false
  }
}, 'must be an IANA time zone, such as "Europe/Berlin"')

interface Matching {
  readonly timeMatcher: { getNextMatch(after: Date): Date }
}

/**
 * Returns a function from any time to the schedule's first time strictly after it. A local time that daylight saving
 * skips does not occur on that day, and one that it repeats occurs only the first time.
 */
export function cronTimes(expression: string, timeZone: string): (after: number) => number {
  const task = createTask(expression, () => {}, { timezone: timeZone })
  // node-cron's public calls count from the host's clock only. Its version is pinned, and a test holds this field.
  const { timeMatcher } = task as unknown as Matching
  task.destroy()
  return (after) => timeMatcher.getNextMatch(new Date(after)).getTime()
}

/** Runs `job` on the host's clock, in UTC. */
export function onCron(expression: string, job: () => Promise<void>): Cancel {
  const task = schedule(expression, job, { timezone: 'UTC', suppressMissedWarning: true })
  return () => void task.destroy()
}
