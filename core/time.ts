import { z } from 'zod'

/** Ledger block ids and deadlines stay exact until then. */
export const LATEST_MS = Date.UTC(2200, 0)
const ISO = z.union([z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })])
/** Such as 202701021000, which as milliseconds would be in 1976. */
const COMPACT_MINUTE = /^20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d$/

const MONTHS = 'january february march april may june july august september october november december'.split(' ')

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

/** Rewrites the date in ISO's form, if it leaves no doubt which part is the month. */
function withIsoDate(text: string): string {
  const join = (year: string, month: unknown, day: string): string =>
    `${year}-${String(month).padStart(2, '0')}-${day.padStart(2, '0')}`
  const monthOf = (name: string): number => MONTHS.findIndex((month) => month.startsWith(name.toLowerCase())) + 1
  return text
    .replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /i, '')
    .replace(/^(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d)/, (_, year, __, month, day) => join(year, month, day))
    .replace(/^(\d\d?)[ -]([a-z]{3,9})[ -](\d{4})/i, (_, day, name, year) => join(year, monthOf(name), day))
    .replace(/^([a-z]{3,9}) (\d\d?),? (\d{4})/i, (_, name, day, year) => join(year, monthOf(name), day))
    .replace(/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)/i, '$1-$2-$3T$4:$5:$6')
}

/** A zone's name counts only beside its offset, as Java, Go and JavaScript print them. */
const DATE_AND_TIME =
  /^(\d{4}-\d\d-\d\d)(?:(?:T|,? )(\d\d?)(:[\d:.,]+)(?:\s?([AP])M)? ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-]\d\d):?(\d\d)?(?: ?[[(][^\])]*[\])]| [A-Z]{2,5})?)?)?$/i

function fromText(text: string): number {
  const parts = DATE_AND_TIME.exec(withIsoDate(text))
  if (!parts) return Number.NaN
  const [, date, given = '0', rest = ':00', half, hours, minutes = '00'] = parts
  if (half && !(Number(given) >= 1 && Number(given) <= 12)) return Number.NaN
  const hour = half ? (Number(given) % 12) + (half.toUpperCase() === 'P' ? 12 : 0) : given
  const iso = `${date}T${String(hour).padStart(2, '0')}${rest.replace(',', '.')}${hours ? `${hours}:${minutes}` : 'Z'}`
  return ISO.safeParse(iso).success ? Date.parse(iso) : Number.NaN
}
