import type { Topic } from '../core/topic.ts'
import type { AnyStore, Store } from '../state/stores.ts'
import {
  deadlinesName,
  type ProcessorStep,
  type QueueStep,
  type SourceStep,
  type Step,
  type TableStep,
} from './step.ts'

/** The steps between repartitions. A task runs one stage on one partition number. */
export interface Stage {
  /** That of its first source. Offsets are stored under it. */
  readonly name: string
  readonly steps: readonly Step[]
  readonly sources: readonly SourceStep[]
  readonly processors: readonly ProcessorStep[]
  readonly queues: readonly QueueStep[]
  readonly sinks: readonly StageSink[]
  readonly tables: readonly TableStep[]
  readonly stores: readonly AnyStore[]
  /** The stores of the global tables that it reads. */
  readonly lookups: readonly Store<unknown>[]
  /** The stored names of its keyed punctuators. */
  readonly deadlines: readonly string[]
  /** Each key has one owner, so the stage's inputs must be partitioned alike, and stay so. */
  readonly grouped: boolean
}

export interface StageSink {
  readonly topic: Topic<unknown>
  readonly internal: boolean
}

/** Steps share a stage if records flow from one to the other directly, or if they share a store. */
export function splitIntoStages(steps: readonly Step[]): Stage[] {
  const neighbours = new Map(steps.map((step): [Step, Step[]] => [step, []]))
  const link = (a: Step, b: Step): void => {
    neighbours.get(a)?.push(b)
    neighbours.get(b)?.push(a)
  }
  const firstUsers = new Map<string, Step>()
  for (const step of steps) {
    for (const edge of step.next) link(step, edge.step)
    for (const { name } of storesOf(step)) {
      link(step, firstUsers.get(name) ?? step)
      firstUsers.set(name, step)
    }
  }

  const stages: Stage[] = []
  const left = new Set(steps)
  for (const first of left) {
    const members = new Set([first])
    for (const member of members) for (const other of neighbours.get(member) ?? []) members.add(other)
    for (const member of members) left.delete(member)
    stages.push(toStage(steps.filter((step) => members.has(step))))
  }
  return stages
}

export function storesOf(step: Step): readonly AnyStore[] {
  if (step.role === 'queue') return [step.store]
  return step.role === 'processor' ? (step.processor.stores ?? []) : []
}

export function sinksOf(step: Step): StageSink[] {
  if (step.role === 'sink') return [step]
  const sinks = step.role === 'processor' ? (step.processor.sinks ?? []) : []
  return sinks.map((topic) => ({ topic: topic as Topic<unknown>, internal: false }))
}

function toStage(steps: readonly Step[]): Stage {
  const sources = steps.filter((step) => step.role === 'source')
  const processors = steps.filter((step) => step.role === 'processor')
  return Object.freeze({
    name: sources[0].name,
    steps,
    sources,
    processors,
    queues: steps.filter((step) => step.role === 'queue'),
    sinks: steps.flatMap(sinksOf),
    tables: steps.filter((step) => step.role === 'table'),
    stores: [...new Map(steps.flatMap(storesOf).map((store) => [store.name, store])).values()],
    lookups: [...new Set(processors.flatMap(({ processor }) => processor.lookups ?? []))],
    deadlines: processors.flatMap(({ name, processor }) =>
      Object.keys(processor.punctuators?.keyed ?? {}).map((punctuator) => deadlinesName(name, punctuator)),
    ),
    grouped: sources.some(({ internal }) => internal) || steps.some(({ role }) => role === 'key-check'),
  })
}
