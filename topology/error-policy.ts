import type { Stage } from './stage.ts'
import { ERROR_POLICIES, type ErrorPolicy } from './step.ts'

function feeds(writer: Stage, reader: Stage): boolean {
  return writer.sinks.some(({ topic, internal }) => internal && reader.sources.some((source) => source.topic === topic))
}

function closure(first: Stage, neighbours: (stage: Stage) => Stage[]): Stage[] {
  const found = new Set([first])
  for (const stage of found) for (const next of neighbours(stage)) found.add(next)
  return [...found]
}

/** Only order protects the rows of a table with no version, and a redrive would break it. */
function defaultOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  const fed = closure(stage, (writer) => stages.filter((reader) => feeds(writer, reader)))
  return fed.some(({ tables }) => tables.some(({ table }) => !table.version)) ? 'hold-key' : 'dead-letter'
}

/** The strictest of the sources whose records reach the stage, through any `groupBy`. */
export function policyOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  const chosen = closure(stage, (reader) => stages.filter((writer) => feeds(writer, reader))).flatMap((each) =>
    each.sources.filter(({ internal }) => !internal).map(({ onError }) => onError ?? defaultOf(each, stages)),
  )
  return ERROR_POLICIES.findLast((policy) => chosen.includes(policy)) ?? 'dead-letter'
}
