import { z } from 'zod'
import { checkOptions } from './options.ts'

export type Duration = `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`
export type Retention = Duration | 'forever'
export type Size = `${number}${'KiB' | 'MiB' | 'GiB'}`

export const MINUTE_MS = 60_000
export const HOUR_MS = 60 * MINUTE_MS
export const DAY_MS = 24 * HOUR_MS
export const KIB = 1024
export const MIB = 1024 * KIB

const MS_PER_UNIT: Record<string, number> = { ms: 1, s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS }
const BYTES_PER_UNIT: Record<string, number> = { KiB: KIB, MiB: MIB, GiB: 1024 * MIB }
const LONGEST_MS = 36_500 * DAY_MS
const DURATION_RULE = 'must be a duration from 1ms to 36500d: a number and one of ms, s, m, h, d, such as "5m"'

/** NaN unless the text is a number followed by one of the units. */
function scale(text: unknown, units: Record<string, number>): number {
  if (typeof text !== 'string') return Number.NaN
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([a-z]+)$/i.exec(text) ?? []
  return Math.round(Number(amount) * units[unit])
}

function inRange(ms: number): boolean {
  return ms >= 1 && ms <= LONGEST_MS
}

export const durationOption = z
  .custom<Duration>((text) => inRange(scale(text, MS_PER_UNIT)), DURATION_RULE)
  .transform((text) => scale(text, MS_PER_UNIT))

/** A duration that may be zero. */
export const spanOption = z
  .custom<Duration>(
    (text) => scale(text, MS_PER_UNIT) === 0 || inRange(scale(text, MS_PER_UNIT)),
    DURATION_RULE.replace('1ms', '0ms'),
  )
  .transform((text) => scale(text, MS_PER_UNIT))

export const retentionOption = z
  .custom<Retention>(
    (text) => text === 'forever' || inRange(scale(text, MS_PER_UNIT)),
    `${DURATION_RULE}, or "forever"`,
  )
  .transform((text) => (text === 'forever' ? Number.POSITIVE_INFINITY : scale(text, MS_PER_UNIT)))

/** A size of at least `least`, in bytes. */
export function sizeOption(least: Size): z.ZodType<number, Size> {
  const rule = `must be a size of at least ${least}: a number and one of KiB, MiB, GiB`
  return z
    .custom<Size>((text) => scale(text, BYTES_PER_UNIT) >= scale(least, BYTES_PER_UNIT), rule)
    .transform((text) => scale(text, BYTES_PER_UNIT))
}

/** Throws a `ConfigError` if the text is no duration. */
export function toMs(text: Duration): number {
  const ms = scale(text, MS_PER_UNIT)
  return inRange(ms) ? ms : checkOptions('Bad duration', durationOption, text)
}

/** NaN for anything but a duration. */
export function msOrNaN(text: unknown): number {
  const ms = scale(text, MS_PER_UNIT)
  return inRange(ms) ? ms : Number.NaN
}

/** Checks text from outside, such as a variable. The error calls it `name`. */
export function duration(text: string, name = 'duration'): Duration {
  checkOptions('Bad setting', z.object({ [name]: durationOption }), { [name]: text })
  return text as Duration
}
