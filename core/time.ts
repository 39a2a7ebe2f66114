import { z } from 'zod'

/** Ledger block ids and deadlines stay exact until then. */
export const LATEST_MS = Date.UTC(2200, 0)
const ISO = z.union([z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })])
/** Such as 202701021000, which as milliseconds would be in 1976. */
const COMPACT_MINUTE = /^20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d$/

export const TIME_RULE = 'an ISO 8601 time such as 2027-01-02T10:00:00Z, or a number since the epoch'

/**
 * Milliseconds since the epoch, or undefined if `given` is no time from 1970 to 2199. Text with no zone is UTC on every
 * host. A number is milliseconds, unless it makes a date in this century as seconds, microseconds or nanoseconds.
 */
export function toTime(given: unknown): number | undefined {
  const text = typeof given === 'string' ? given.trim() : undefined
  const isNumber = typeof given === 'number' || /^\d{10,}(\.\d+)?$/.test(text ?? '')
  const time = isNumber ? fromNumber(Number(given)) : text ? fromText(text) : Number.NaN
  return time >= 0 && time < LATEST_MS ? Math.floor(time) : undefined
}

export const timeOption = z
  .custom<Date | number | string>((given) => timeOf(given) !== undefined, `must be ${TIME_RULE}`)
  .transform((given) => timeOf(given) as number)

/** As `toTime`, and takes a `Date` too. */
export function timeOf(given: unknown): number | undefined {
  return given instanceof Date ? (given.getTime() >= 0 ? given.getTime() : undefined) : toTime(given)
}

function fromNumber(count: number): number {
  if (count < 1e12 && COMPACT_MINUTE.test(String(count))) return Number.NaN
  const inCentury = (ms: number): boolean => ms >= Date.UTC(2000, 0) && ms < Date.UTC(2100, 0)
  const ms = [count * 1e3, count / 1e3, count / 1e6].find(inCentury)
  // Scaling can land a hair below the millisecond that was meant.
  return ms === undefined ? count : Math.round(ms * 1e3) / 1e3
}

function fromText(text: string): number {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.,]+) ?(?:Z|UTC|GMT|([+-]\d\d):?(\d\d)?)?)?$/i.exec(text)
  if (!parts) return Number.NaN
  const [, date, clock = '00:00', hours, minutes = '00'] = parts
  const iso = `${date}T${clock.replace(',', '.')}${hours ? `${hours}:${minutes}` : 'Z'}`
  return ISO.safeParse(iso).success ? Date.parse(iso) : Number.NaN
}
