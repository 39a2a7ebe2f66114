import { fedBy, feeding } from './feeding.ts'
import type { Stage } from './stage.ts'
import { ERROR_POLICIES, type ErrorPolicy, TOPIC_TABLES } from './step.ts'

const LATEST_VALUES = [...TOPIC_TABLES, 'toTable']

/** Only order protects the values of a table, or the rows of a SQL table with no version. A redrive would break it. */
function needsOrder({ tables, processors }: Stage): boolean {
  return tables.some(({ table }) => !table.version) || processors.some(({ kind }) => LATEST_VALUES.includes(kind))
}

function defaultOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  return fedBy(stage, stages).some(needsOrder) ? 'hold-key' : 'dead-letter'
}

/** The strictest of the sources whose records reach the stage, through any `groupBy`. */
export function policyOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  const chosen = feeding(stage, stages).flatMap((each) =>
    each.sources.filter(({ internal }) => !internal).map(({ onError }) => onError ?? defaultOf(each, stages)),
  )
  return ERROR_POLICIES.findLast((policy) => chosen.includes(policy)) ?? 'dead-letter'
}
