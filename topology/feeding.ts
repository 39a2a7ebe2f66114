import type { Stage } from './stage.ts'

function feeds(writer: Stage, reader: Stage): boolean {
  return writer.sinks.some(({ topic, internal }) => internal && reader.sources.some((source) => source.topic === topic))
}

function closure(first: Stage, neighbours: (stage: Stage) => Stage[]): Stage[] {
  const found = new Set([first])
  for (const stage of found) for (const next of neighbours(stage)) found.add(next)
  return [...found]
}

/** The stage, and those whose records reach it through internal topics. */
export function feeding(stage: Stage, stages: readonly Stage[]): Stage[] {
  return closure(stage, (reader) => stages.filter((writer) => feeds(writer, reader)))
}

/** The stage, and those that its records reach through internal topics. */
export function fedBy(stage: Stage, stages: readonly Stage[]): Stage[] {
  return closure(stage, (writer) => stages.filter((reader) => feeds(writer, reader)))
}
