import { fedBy, feeding } from './feeding.ts'
import type { Stage } from './stage.ts'
import { ERROR_POLICIES, type ErrorPolicy } from './step.ts'

/** Only order protects the rows of a table with no version, and a redrive would break it. */
function defaultOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  return fedBy(stage, stages).some(({ tables }) => tables.some(({ table }) => !table.version))
    ? 'hold-key'
    : 'dead-letter'
}

/** The strictest of the sources whose records reach the stage, through any `groupBy`. */
export function policyOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  const chosen = feeding(stage, stages).flatMap((each) =>
    each.sources.filter(({ internal }) => !internal).map(({ onError }) => onError ?? defaultOf(each, stages)),
  )
  return ERROR_POLICIES.findLast((policy) => chosen.includes(policy)) ?? 'dead-letter'
}
