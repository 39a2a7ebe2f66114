import { StopError, TopologyError } from '../../core/errors.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import { type Serde, string } from '../../core/serde.ts'
import type { Stage } from '../../topology/stage.ts'
import type { Placement } from '../placement.ts'
import type { LiveTopic, StagePlan } from '../plan.ts'
import { changeSetting, pinSetting, readSetting, type Settings } from './settings.ts'

export function partitionerSetting(stage: string): string {
  return `partitioner ${stage}`
}

export function widthSetting(stage: string): string {
  return `partitions ${stage}`
}

/**
 * How many tasks a stage has, and which of them owns a key. For a grouped stage both are fixed at first use.
 * `topics` are the stage's inputs that users own; `fallback` is the width of a stage that has none.
 */
export async function placementOf(
  { backend: settings, acceptChange }: { readonly backend: Settings; readonly acceptChange: string | undefined },
  stage: Stage,
  topics: readonly LiveTopic[],
  fallback: number,
): Promise<Placement> {
  const { name, sources, grouped } = stage
  const serde = keySerdeOf(stage)
  const widths = topics.map(({ name, info }) => ({ name, partitions: info.partitions }))
  if (!grouped)
    return { serde, partitions: Math.max(...widths.map(({ partitions }) => partitions)), partitioner: 'java' }

  for (const { name, partitions } of sources) if (partitions) widths.push({ name, partitions })
  const [first] = widths
  const odd = widths.find(({ partitions }) => partitions !== first.partitions)
  if (odd) {
    throw new TopologyError(
      'NOT_COPARTITIONED',
      `Stage "${name}" groups "${first.name}" (${first.partitions} partitions) with "${odd.name}" (${odd.partitions}): ` +
        'equal keys would reach different tasks. Use groupBy on one of them.',
    )
  }
  const partitions = await pinSetting(settings, widthSetting(name), first?.partitions ?? fallback)
  if (first && first.partitions !== partitions) throw widthChanged(name, partitions, first.name, first.partitions)
  return { serde, partitions, partitioner: await partitionerOf(settings, stage, acceptChange) }
}

export function keySerdeOf({ sources }: Stage): Serde<string> {
  return sources.find(({ internal }) => !internal)?.topic.key ?? string()
}

/** Why the stage's tasks must stop, if its inputs are no longer as wide as its state. */
export function layoutProblem({ stage, inputs, placement }: StagePlan): StopError | undefined {
  const odd = stage.grouped && inputs.find(({ topic }) => topic.info.partitions !== placement.partitions)?.topic
  return odd ? widthChanged(stage.name, placement.partitions, odd.name, odd.info.partitions) : undefined
}

function widthChanged(stage: string, stored: number, topic: string, partitions: number): StopError {
  return new StopError(
    'PARTITIONS_CHANGED',
    `Stage "${stage}" keeps its keys in ${stored} partitions, but "${topic}" now has ${partitions}, so keys would ` +
      `be parted from their state. Stop the app, and run "millrace repartition --stage ${stage} --to ${partitions}".`,
  )
}

async function partitionerOf(
  settings: Settings,
  { name, sources }: Stage,
  accepted: string | undefined,
): Promise<Partitioner | undefined> {
  const declared =
    sources.find(({ topic }) => topic.partitioner)?.topic.partitioner ??
    (sources.some(({ internal }) => internal) ? 'java' : undefined)
  if (!declared) return readSetting(settings, partitionerSetting(name))
  if (accepted === declared) await changeSetting(settings, partitionerSetting(name), () => declared)
  const stored = await pinSetting(settings, partitionerSetting(name), declared)
  if (stored === declared) return stored
  throw new TopologyError(
    'PARTITIONER_CHANGED',
    `Stage "${name}" has its keys placed as ${stored} does, but the topology says ${declared}: a key would have two ` +
      `owners. Declare ${stored}. If that was learnt from stray records, stop every instance and start with ` +
      `MILLRACE_ACCEPT_CHANGE=${declared}; those records' keys are then parted from their state.`,
  )
}
