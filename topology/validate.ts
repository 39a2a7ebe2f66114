import { TopologyError } from '../core/errors.ts'
import { type Stage, sinksOf, storesOf } from './stage.ts'
import { MAIN_OUTLET, type Step } from './step.ts'

export function validate(name: string, stages: readonly Stage[], deadLetterTopic: string | undefined): void {
  if (stages.length === 0) {
    throw new TopologyError('NO_SOURCE', `Topology "${name}" reads no topic. Start with builder.stream(topic).`)
  }
  const steps = stages.flatMap((stage) => stage.steps)
  for (const step of steps) checkLeadsOn(step)
  checkStores(steps)
  checkLookups(stages)
  checkLeaders(stages)
  checkDependencies(stages)
  checkTables(stages)
  checkPartitioners(stages)
  const reader = steps.find((step) => step.kind === 'stream' && step.name === deadLetterTopic)
  if (reader) {
    throw new TopologyError(
      'DEAD_LETTER_LOOP',
      `Step "${reader.name}" reads the dead-letter topic, so a bad record would circle for ever. Read it in another app.`,
    )
  }
}

function checkLeadsOn({ role, kind, name, next, mayEnd }: Step): void {
  const leadsOn = kind === 'batch' ? next.some(({ outlet }) => outlet === MAIN_OUTLET) : next.length > 0
  if (leadsOn || mayEnd || role === 'sink' || role === 'table') return
  throw new TopologyError(
    'DEAD_END',
    `Step "${name}" (${kind}) leads nowhere, so its records would be lost. End it with .to(topic).`,
  )
}

function checkStores(steps: readonly Step[]): void {
  const uses = steps.flatMap((step) => storesOf(step).map((store) => ({ step, store })))
  for (const [name, [first, ...others]] of Map.groupBy(uses, ({ store }) => store.name)) {
    const other = others.find(({ store }) => store !== first.store)
    if (!other) continue
    throw new TopologyError(
      'DUPLICATE_STORE',
      `Steps "${first.step.name}" and "${other.step.name}" define two stores named "${name}". ` +
        'Rename one, or give both steps the same store object to share it.',
    )
  }
}

function checkLookups(stages: readonly Stage[]): void {
  for (const { name, processor } of stages.flatMap(({ processors }) => processors)) {
    for (const store of processor.lookups ?? []) {
      if (
        stages.some(({ steps, stores }) => stores.includes(store) && steps.some(({ kind }) => kind === 'globalTable'))
      )
        continue
      throw new TopologyError(
        'NOT_GLOBAL',
        `Step "${name}" looks keys up in store "${store.name}", which no globalTable() of this topology fills.`,
      )
    }
  }
}

function checkLeaders(stages: readonly Stage[]): void {
  for (const { queues, steps } of stages) {
    for (const step of queues) {
      if (step.kind !== 'after' || steps.some(({ name }) => name === step.leader)) continue
      throw new TopologyError(
        'LEADER_ELSEWHERE',
        `Step "${step.name}" follows "${step.leader}", which another task runs, so their records have no order. ` +
          'Branch both from one stream, with no groupBy or repartition in between.',
      )
    }
  }
}

function checkDependencies(stages: readonly Stage[]): void {
  const callers = stages.flatMap(({ queues }) => queues).filter((step) => step.kind === 'mapAsync')
  for (const [name, [first, ...others]] of Map.groupBy(callers, ({ via }) => via.name)) {
    const other = others.find(({ via }) => via !== first.via)
    if (!other) continue
    throw new TopologyError(
      'DUPLICATE_DEPENDENCY',
      `Steps "${first.name}" and "${other.name}" define two dependencies named "${name}". ` +
        'Rename one, or give both steps the same object to share its slots and breaker.',
    )
  }
}

function checkTables(stages: readonly Stage[]): void {
  const writers = Map.groupBy(
    stages.flatMap(({ tables }) => tables),
    ({ table }) => table.fullName,
  )
  for (const [name, [first, ...others]] of writers) {
    if (others.every(({ table }) => table === first.table && table.version)) continue
    throw new TopologyError(
      'TABLE_WRITTEN_TWICE',
      `Several steps write table "${name}". Give them one sqlTable() object that has a "version", or merge the streams.`,
    )
  }
}

function checkPartitioners(stages: readonly Stage[]): void {
  const steps = stages.flatMap((stage) => stage.steps)
  const uses = steps.flatMap((step) =>
    (step.role === 'source' ? [step] : sinksOf(step)).flatMap(({ topic, internal }) => {
      const partitioner = topic.partitioner ?? (step.role === 'source' ? undefined : 'java')
      return internal || !partitioner ? [] : [{ step, topic: topic.name, partitioner }]
    }),
  )
  const mustAgree = [
    ...Map.groupBy(uses, ({ topic }) => topic).values(),
    ...stages
      .filter(({ grouped }) => grouped)
      .map(({ sources }) => uses.filter(({ step }) => sources.some((source) => source === step))),
  ]
  for (const [first, ...others] of mustAgree) {
    const other = others.find(({ partitioner }) => partitioner !== first.partitioner)
    if (!other) continue
    throw new TopologyError(
      'MIXED_PARTITIONERS',
      `Step "${first.step.name}" places the keys of "${first.topic}" as ${first.partitioner} does, and step ` +
        `"${other.step.name}" those of "${other.topic}" as ${other.partitioner} does: a key would have two owners. ` +
        'Use one partitioner, or groupBy.',
    )
  }
}
