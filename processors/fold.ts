import { RecordError } from '../core/errors.ts'
import { synchronous } from './operator.ts'

type Step = (total: unknown, value: unknown, key: string) => unknown

/** How values make a total. A `total` is undefined until there is one. */
export interface Fold {
  readonly add: Step
  /** Takes a value out again. */
  readonly subtract: Step
  /** Adds another total. */
  readonly merge: Step
}

/** Every aggregation and stream join drops a record with a null value, for this reason. */
export const NULL_VALUE = 'null-value'

export const COUNTING: Fold = {
  add: (total = 0) => (total as number) + 1,
  subtract: (total = 0) => (total as number) - 1,
  merge: (total = 0, other) => (total as number) + (other as number),
}

function returned(total: unknown): unknown {
  if (synchronous(total) !== undefined) return total
  throw new RecordError('NO_AGGREGATE', 'The callback returned nothing. Return the new total.')
}

/** `steps` are the user's. Those that the step at hand never takes may be missing. */
export function aggregating(initial: (key: string) => unknown, steps: Partial<Fold>): Fold {
  const from =
    (step?: Step): Step =>
    (total, value, key) =>
      returned(step?.(total ?? synchronous(initial(key)), value, key))
  return { add: from(steps.add), subtract: from(steps.subtract), merge: from(steps.merge) }
}

export function reducing(reduce: Step, subtract?: Step): Fold {
  const add: Step = (total, value, key) => (total == null ? value : returned(reduce(total, value, key)))
  return { add, merge: add, subtract: (total, value, key) => returned(subtract?.(total, value, key)) }
}
