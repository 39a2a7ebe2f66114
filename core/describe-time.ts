import { DAY_MS, HOUR_MS, MINUTE_MS } from './units.ts'

const UNITS = [
  ['d', DAY_MS],
  ['h', HOUR_MS],
  ['m', MINUTE_MS],
  ['s', 1000],
] as const

/** In its two largest units, such as `4m 10s`. */
export function spanText(ms: number): string {
  const at = UNITS.findIndex(([, size]) => ms >= size)
  if (at < 0) return ms < 50 ? '0s' : `${(ms / 1000).toFixed(1)}s`
  const [[unit, size], smaller] = UNITS.slice(at)
  const rest = smaller && Math.floor((ms % size) / smaller[1])
  return `${Math.floor(ms / size)}${unit}${rest ? ` ${rest}${smaller[0]}` : ''}`
}

export function agoText(time: number | undefined, now: number): string {
  return time === undefined ? 'never' : `${spanText(now - time)} ago`
}

export function dueText(time: number, now: number): string {
  return time >= now ? `in ${spanText(time - now)}` : `overdue by ${spanText(now - time)}`
}

export function iso(time: number): string {
  return new Date(time).toISOString()
}
