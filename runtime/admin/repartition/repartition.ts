import { z } from 'zod'
import { ConfigError } from '../../../core/errors.ts'
import { checkOptions } from '../../../core/options.ts'
import { PARTITIONERS, type Partitioner } from '../../../core/partitioner.ts'
import type { TaskRow } from '../../../state/backend.ts'
import { keyBytes, type Placement, place } from '../../placement.ts'
import { raiseLayoutNumber } from '../../setup/layout-number.ts'
import { type StageOutline, saveOutline } from '../../setup/outline.ts'
import { changeSetting, pinSetting, readSetting } from '../../setup/settings.ts'
import { partitionerSetting, widthSetting } from '../../setup/stage-layout.ts'
import { nameOf } from '../../transport-errors.ts'
import { type AdminHost, kafkaOf } from '../admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from '../change.ts'
import { inputPartitions, storedOffset } from '../input-partitions.ts'
import { pick, serdeOf, upTo } from '../locate.ts'
import { checkStopped, StoppedApp } from '../stopped-app.ts'
import type { Move } from './move.ts'
import { moveLetters, moveQueues, moveUnread, type UnreadInput } from './move-records.ts'
import { moveStores } from './move-stores.ts'

export interface RepartitionStageOptions extends ChangeOptions {
  /** Needed if several stages are grouped. */
  readonly stage?: string
  /** No fewer than it has. */
  readonly to: number
  /** Needed if the stage has not yet learnt how its producers place keys. */
  readonly partitioner?: Partitioner
  /** After a restore: goes on from what MySQL holds, as `resolve resend` does. */
  readonly resend?: boolean
}

const repartitionShape = changeShape.extend({
  stage: z.string().optional(),
  to: z.int().min(1).max(10_000),
  partitioner: z.enum(PARTITIONERS).optional(),
  resend: z.boolean().optional(),
})

function refuse(message: string): never {
  throw new ConfigError('BAD_REPARTITION', message)
}

async function placementOf(host: AdminHost, stage: StageOutline, given: Partitioner | undefined): Promise<Placement> {
  const { name, partitions = 0 } = stage
  const serde =
    serdeOf(host, stage) ?? refuse(`Stage "${name}" has a key serde of your own. Give its module with --topology.`)
  const partitioner = (await readSetting<Partitioner>(host.backend, partitionerSetting(name))) ?? given
  if (!partitioner) refuse(`It is not yet known how the keys of stage "${name}" are placed. Say with --partitioner.`)
  if (given && given !== partitioner)
    refuse(`The keys of stage "${name}" are placed as ${partitioner} does, not ${given}.`)
  return { serde, partitions, partitioner }
}

/** Where each input goes on from, and how many offsets before that are gone unread. */
async function unreadInputs(
  host: AdminHost,
  stage: StageOutline,
  rows: readonly TaskRow[],
): Promise<(UnreadInput & { readonly lost: number })[]> {
  const transport = kafkaOf(host)
  const inputs = await inputPartitions(transport, [stage])
  const firsts = await transport.listOffsets(inputs, 'earliest')
  const offsets = await Promise.all(inputs.map((input) => storedOffset(host, rows, input)))
  return inputs.flatMap((input, at) => {
    const stored = offsets[at]
    return stored === undefined
      ? []
      : { ...input, from: Math.max(stored, firsts[at]), lost: Math.max(0, firsts[at] - stored) }
  })
}

export async function repartition(host: AdminHost, options: RepartitionStageOptions): Promise<Change> {
  const { stage: named, to, partitioner, resend, dryRun } = checkOptions('repartition()', repartitionShape, options)
  const stage = pick(
    host.outline.filter(({ partitions }) => partitions),
    'grouped stage',
    named,
  )
  const before = await placementOf(host, stage, partitioner)
  if (to < before.partitions)
    refuse(`Stage "${stage.name}" has ${before.partitions} partitions, and Kafka cannot take any away.`)
  const topics = await kafkaOf(host).describeTopics(stage.inputs.map(({ topic }) => topic))
  const needs: string[] = []
  for (const { topic, internal } of stage.inputs) {
    const { partitions } = topics.get(topic) ?? refuse(`Topic "${topic}" does not exist.`)
    if (partitions > to) refuse(`Topic "${topic}" already has ${partitions} partitions.`)
    if (partitions < to && !internal)
      needs.push(`First give topic "${topic}" ${to} partitions, and let its producers notice them.`)
  }
  if (needs.length > 0 && !dryRun) refuse(needs.join(' '))
  if (!dryRun) await checkStopped(host)
  const lost = (await unreadInputs(host, stage, await host.backend.readTasks())).filter((input) => input.lost > 0)
  const statement = [
    ...needs,
    `Moves stage "${stage.name}" from ${before.partitions} to ${to} partitions. It cannot be undone.`,
    'State, deadlines, dead letters, pending calls and unread records follow their keys. Each store is copied in turn, so MySQL needs room for the largest.',
    ...stage.inputs
      .filter(({ internal }) => internal)
      .map(({ topic }) => `Grows topic "${topic}". If the code names its number of partitions, change that too.`),
    ...lost.map(
      (input) => `Skips ${input.lost} offsets of ${nameOf(input)}, which were deleted before they were read.`,
    ),
    ...(resend ? ['Goes on from what MySQL holds, so outputs since then may be sent again.'] : []),
  ]
  return change(host, 'repartition', statement, options, () => carryOut(host, stage, before, to, resend))
}

async function carryOut(
  host: AdminHost,
  stage: StageOutline,
  before: Placement,
  to: number,
  resend?: boolean,
): Promise<void> {
  const { backend, outline } = host
  const transport = kafkaOf(host)
  const held = await StoppedApp.claim(host, await inputPartitions(transport, outline), {
    more: upTo(to).map((partition) => ({ stage: stage.name, partition })),
    resend,
    finishes: ({ claim, progress }) => claim.stage === stage.name && progress.movingTo === to,
  })
  const tasks = held.tasks
    .filter(({ claim }) => claim.stage === stage.name && claim.partition < to)
    .sort((a, b) => a.claim.partition - b.claim.partition)
  const after = { ...before, partitions: to }
  const move: Move = {
    host,
    stage,
    held,
    tasks,
    before,
    after,
    ownerOf: (key) => tasks[place(after, keyBytes(after, key))],
  }
  await raiseLayoutNumber(backend)
  for (const task of tasks) task.progress = { ...task.progress, movingTo: to }
  await held.commit()

  await pinSetting(backend, partitionerSetting(stage.name), before.partitioner)
  for (const { topic, internal } of stage.inputs) if (internal) await transport.growTopic(topic, to)
  await moveStores(move)
  await moveLetters(move)
  await moveQueues(move)
  await moveUnread(move, await unreadInputs(host, stage, held.rows))

  await changeSetting(backend, widthSetting(stage.name), () => to)
  await saveOutline(
    backend,
    outline.map((each) => (each === stage ? { ...each, partitions: to } : each)),
  )
  await raiseLayoutNumber(backend)
  for (const task of tasks) task.progress = { ...task.progress, movingTo: undefined, handedOver: undefined }
  await held.commit()
  await held.release()
}
