import { z } from 'zod'
import { MAX_NAME_LENGTH } from '../../core/limits.ts'
import { callback, checkOptions, identifier } from '../../core/options.ts'
import { type Duration, durationOption, type Retention, retentionOption } from '../../core/units.ts'
import type { Version } from '../../core/version.ts'

export interface InOrderOptions<V> {
  /** Set by the source, and higher with each change of the key. */
  readonly version: (value: V) => Version
  /** How long a key's version is remembered after it last changed. `90d` by default, and `forever` if contiguous. */
  readonly retention?: Retention
  /** For deltas: versions rise by one, and a record that comes early waits for those before it. */
  readonly contiguous?: true | ContiguousOptions
}

export interface ContiguousOptions {
  /** The version of a key's first record. 1 by default. */
  readonly first?: Version
  /** How long a record waits for a gap to fill, once any backlog is processed. `10m` by default. */
  readonly maxWait?: Duration
  /** Of one key. A further early record is dead-lettered. 1,000 by default. */
  readonly maxHeld?: number
  /** `dead-letter`, the default, gives up the key's held records. `release` gives up the gap, and passes them on. */
  readonly onTimeout?: 'dead-letter' | 'release'
}

const contiguousOptions = z.strictObject({
  first: z
    .union(
      [
        z.int().min(0),
        z
          .bigint()
          .min(0n)
          .lt(2n ** 64n),
      ],
      'must be a whole number from 0',
    )
    .default(1),
  maxWait: durationOption.prefault('10m'),
  maxHeld: z.int().min(1).max(10_000).default(1000),
  onTimeout: z.enum(['dead-letter', 'release']).default('dead-letter'),
})

export type Contiguity = z.output<typeof contiguousOptions>

const inOrderOptions = z
  .strictObject({
    name: identifier.max(MAX_NAME_LENGTH - '-held'.length),
    version: callback,
    retention: retentionOption.optional(),
    contiguous: z.preprocess((given) => (given === true ? {} : given), contiguousOptions.optional()).optional(),
  })
  .refine(({ retention = Infinity, contiguous }) => retention > (contiguous?.maxWait ?? 0), {
    path: ['retention'],
    message: 'must be longer than maxWait',
  })

export function checkInOrderOptions<V>(name: string, options: InOrderOptions<V>): Contiguity | undefined {
  return checkOptions(`Step "${name}"`, inOrderOptions, { ...options, name }).contiguous
}
