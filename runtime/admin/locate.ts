import { ConfigError } from '../../core/errors.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import { type Serde, string } from '../../core/serde.ts'
import { keyBytes, place } from '../placement.ts'
import type { StageOutline, StepOutline } from '../setup/outline.ts'
import { readSetting } from '../setup/settings.ts'
import { keySerdeOf, partitionerSetting } from '../setup/stage-layout.ts'
import type { AdminHost } from './admin-host.ts'

export interface PlacedStep extends StepOutline {
  readonly stage: StageOutline
}

export function stepsOf({ outline }: Pick<AdminHost, 'outline'>, kinds?: readonly string[]): PlacedStep[] {
  const steps = outline.flatMap((stage) => stage.steps.map((step) => ({ ...step, stage })))
  return steps.filter(({ kind }) => kinds?.includes(kind) ?? true)
}

/** With no name, there must be only one to choose. */
export function pick<T extends { readonly name: string }>(
  all: readonly T[],
  what: string,
  name: string | undefined,
): T {
  const matching = all.filter((each) => name === undefined || each.name === name)
  if (matching.length === 1) return matching[0]
  const names = all.map((each) => each.name).join(', ')
  if (matching.length > 1) throw new ConfigError('WHICH_ONE', `Say which ${what}: ${names}.`)
  const named = name === undefined ? '' : ` named ${JSON.stringify(name)}`
  throw new ConfigError('NOT_IN_TOPOLOGY', `The topology has no ${what}${named}.${names && ` It has: ${names}.`}`)
}

export function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, at) => at)
}

/** Undefined for a serde of the user's own, if the topology's code is not at hand. */
export async function serdeOf(
  { stages, offline = false }: AdminHost,
  { name, textKeys }: StageOutline,
): Promise<Serde<string> | undefined> {
  const stage = stages?.find((each) => each.name === name)
  const serde = textKeys ? string() : stage && keySerdeOf(stage)
  await serde?.prepareEncode?.(offline)
  return serde
}

/** The one that owns the key, or all of them if that cannot be told. */
export async function partitionsFor(host: AdminHost, stage: StageOutline, key: string | undefined): Promise<number[]> {
  const { name, partitions } = stage
  const serde = await serdeOf(host, stage)
  if (!partitions)
    return (await host.backend.readTasks()).filter((row) => row.stage === name).map((row) => row.partition)
  if (!serde || key === undefined) return upTo(partitions)
  const placement = {
    serde,
    partitions,
    partitioner: await readSetting<Partitioner>(host.backend, partitionerSetting(name)),
  }
  return [place(placement, keyBytes(placement, key))]
}
