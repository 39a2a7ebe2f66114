import { z } from 'zod'
import { callback, checkOptions, identifier } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'

export interface DependencyOptions {
  /**
   * Calls in flight on one instance, 16 by default. A range starts at `min`, grows while most calls take less than
   * `fast`, and shrinks while most take more than `slow`.
   */
  readonly concurrency?:
    | number
    | { readonly min: number; readonly max: number; readonly slow: Duration; readonly fast: Duration }
  /** Starts with the call, not with the wait for a slot. `30s` by default. */
  readonly timeout?: Duration
  /** Such an error dead-letters its record at once, and the breaker ignores it. A `RecordError` always is one. */
  readonly permanent?: (error: unknown) => boolean
  readonly retry?: {
    /** The first included, 8 by default. They are used up only while the breaker is closed. */
    readonly attempts?: number
    /** The wait doubles from the first to the longest, less up to half as jitter. `['1s', '1m']` by default. */
    readonly backoff?: readonly [first: Duration, longest: Duration]
  }
  /** With `false`, an outage uses up attempts. */
  readonly breaker?:
    | false
    | {
        /** It opens when this share of the calls in `window` have failed. 0.5 and `30s` by default. */
        readonly failureRate?: number
        readonly window?: Duration
        /** The fewest calls that it judges by, 20 by default. This many failures in a row open it in any time. */
        readonly minCalls?: number
        /** `10s` by default. */
        readonly openFor?: Duration
        /** How many trial calls must succeed before it closes, 3 by default. */
        readonly probes?: number
      }
}

const MAX_CONCURRENCY = 100_000
const slots = z.int('must be a whole number').min(1).max(MAX_CONCURRENCY)

const range = z
  .strictObject({ min: slots, max: slots, slow: durationOption, fast: durationOption })
  .refine(({ min, max }) => min <= max, { path: ['max'], message: 'must be at least "min"' })
  .refine(({ slow, fast }) => fast <= slow, { path: ['slow'], message: 'must be at least "fast"' })

const retry = z.strictObject({
  attempts: z.int('must be a whole number').min(1).default(8),
  backoff: z
    .tuple([durationOption, durationOption])
    .refine(([first, longest]) => first <= longest, 'must be the first wait, then the longest')
    .prefault(['1s', '1m']),
})

const breaker = z.strictObject({
  failureRate: z.number().gt(0).max(1).default(0.5),
  window: durationOption.prefault('30s'),
  minCalls: z.int('must be a whole number').min(1).default(20),
  openFor: durationOption.prefault('10s'),
  probes: slots.default(3),
})

export type ConcurrencyRange = z.output<typeof range>
export type BreakerSettings = z.output<typeof breaker>

/** A remote system. All the steps that call it share its slots and its breaker, within one instance. */
export interface Dependency {
  readonly name: string
  readonly concurrency: ConcurrencyRange
  readonly timeout: number
  readonly permanent: ((error: unknown) => boolean) | undefined
  readonly retry: z.output<typeof retry>
  readonly breaker: BreakerSettings | undefined
}

export const dependencyOption = z.object(
  { name: identifier, timeout: z.number('must come from dependency()') },
  'must come from dependency()',
)

export function dependency(name: string, options: DependencyOptions = {}): Dependency {
  // A union would report only that neither of its forms fits.
  const shape = z.strictObject({
    name: identifier,
    concurrency:
      typeof options?.concurrency === 'object'
        ? range
        : slots.default(16).transform((count) => ({ min: count, max: count, slow: Infinity, fast: 0 })),
    timeout: durationOption.prefault('30s'),
    permanent: callback.optional(),
    retry: retry.prefault({}),
    breaker: options?.breaker === false ? z.any().transform(() => undefined) : breaker.prefault({}),
  })
  return Object.freeze(checkOptions(`Dependency "${name}"`, shape, { ...options, name }) as Dependency)
}
