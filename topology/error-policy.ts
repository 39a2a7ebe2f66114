import type { Stage } from './stage.ts'
import { ERROR_POLICIES, type ErrorPolicy } from './step.ts'

/** The strictest of the sources whose records reach the stage, through any `groupBy`. */
export function policyOf(stage: Stage, stages: readonly Stage[]): ErrorPolicy {
  const reaching = new Set([stage])
  for (const { sources } of reaching) {
    for (const writer of stages) {
      if (writer.sinks.some(({ topic, internal }) => internal && sources.some((source) => source.topic === topic))) {
        reaching.add(writer)
      }
    }
  }
  const chosen = [...reaching].flatMap(({ sources }) => sources.map(({ onError }) => onError))
  return ERROR_POLICIES.findLast((policy) => chosen.includes(policy)) ?? 'dead-letter'
}
