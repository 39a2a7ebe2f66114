import { iso } from './describe-time.ts'
import { DAY_MS } from './units.ts'

export const PERIODS = ['day', 'month'] as const
export type Period = (typeof PERIODS)[number]

/** The start, in UTC, of the period that is `shift` periods after the one that holds `time`. */
export function periodStart(every: Period, time: number, shift: number): number {
  if (every === 'day') return (Math.floor(time / DAY_MS) + shift) * DAY_MS
  const date = new Date(time)
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + shift)
}

/** As in `2027-01-31`, which sorts with MySQL's text for dates and times. */
export function dayText(time: number): string {
  return iso(time).split('T')[0]
}
