import { z } from 'zod'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'

export interface AfterOptions {
  /**
   * The leader must also have finished what came this much later, in event time or in records of the task's input.
   * The gap closes once no input has come for its duration, or for a second if it is in records.
   */
  readonly gap?: Duration | { readonly records: number }
  /** On the wall clock, from the record's arrival. */
  readonly maxWait: Duration
  /** `dead-letter` by default. */
  readonly onTimeout?: 'release' | 'dead-letter'
}

export interface After {
  /** The name of a step in the same stage. */
  readonly leader: string
  readonly gapRecords: number
  readonly gapMs: number | undefined
  /** How long the input must be silent for the gap to close. */
  readonly quietMs: number
  readonly maxWaitMs: number
  readonly onTimeout: 'release' | 'dead-letter'
}

const QUIET_MS = 1000
const inRecords = z.strictObject({ records: z.int('must be a whole number').min(0) })

export function after(name: string, leader: string, options: AfterOptions): After {
  const shape = z.strictObject({
    gap: typeof options?.gap === 'object' ? inRecords : durationOption.optional(),
    maxWait: durationOption,
    onTimeout: z.enum(['release', 'dead-letter']).default('dead-letter'),
  })
  const quietMsOf = (gap: z.output<typeof shape>['gap']): number => (typeof gap === 'number' ? gap : gap ? QUIET_MS : 0)
  const { gap, maxWait, onTimeout } = checkOptions(
    `Step "${name}"`,
    shape.refine(({ gap, maxWait }) => maxWait > quietMsOf(gap), {
      path: ['maxWait'],
      message: 'must be longer than the gap takes to close on a quiet partition',
    }),
    { ...options },
  )
  return {
    leader,
    gapRecords: typeof gap === 'object' ? gap.records : 0,
    gapMs: typeof gap === 'number' ? gap : undefined,
    quietMs: quietMsOf(gap),
    maxWaitMs: maxWait,
    onTimeout,
  }
}
