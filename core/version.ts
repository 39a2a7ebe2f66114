import { RecordError } from './errors.ts'

/** A number that the source raises with each change. Either kind compares exactly with the other. */
export type Version = number | bigint

const LARGEST = 2n ** 64n

/** Refuses a number so large that it may already have lost digits. A bigint becomes a number where that is exact. */
export function exactVersion(given: unknown): Version {
  if (typeof given === 'number' && Math.abs(given) <= Number.MAX_SAFE_INTEGER) return given
  if (typeof given === 'bigint' && given > -LARGEST && given < LARGEST) {
    return Number.isSafeInteger(Number(given)) ? Number(given) : given
  }
  const shown = typeof given === 'number' || given == null ? given : `this ${typeof given}`
  throw new RecordError(
    'BAD_VERSION',
    `A version must be a number within ±(2^53 - 1) or a bigint within ±2^64, not ${shown}. ` +
      'Send nanoseconds as text, and convert them with BigInt.',
  )
}
