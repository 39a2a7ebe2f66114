import { feeding } from './feeding.ts'
import type { Stage } from './stage.ts'
import { PRIORITIES, type SourceStep } from './step.ts'

/** A priority's place in `PRIORITIES`. An internal topic has the highest of the sources whose records reach it. */
export function rankOf(source: SourceStep, stages: readonly Stage[]): number {
  const writer = source.internal && stages.find(({ sinks }) => sinks.some(({ topic }) => topic === source.topic))
  const origins = writer ? feeding(writer, stages).flatMap(({ sources }) => sources) : [source]
  return Math.max(...origins.flatMap(({ priority }) => (priority ? PRIORITIES.indexOf(priority) : [])))
}
