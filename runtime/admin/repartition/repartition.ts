import { z } from 'zod'
import { ConfigError } from '../../../core/errors.ts'
import { checkOptions } from '../../../core/options.ts'
import { PARTITIONERS, type Partitioner } from '../../../core/partitioner.ts'
import type { TaskRow } from '../../../state/backend.ts'
import { taskName } from '../../../state/task-id.ts'
import { pastSkips } from '../../instance/resumption.ts'
import { keyBytes, type Placement, place } from '../../placement.ts'
import { raiseLayoutNumber } from '../../setup/layout-number.ts'
import { type StageOutline, saveOutline } from '../../setup/outline.ts'
import { changeSetting, pinSetting, readSetting } from '../../setup/settings.ts'
import { partitionerSetting, widthSetting } from '../../setup/stage-layout.ts'
import { nameOf } from '../../transport-errors.ts'
import { type AdminHost, kafkaOf } from '../admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from '../change.ts'
import { consequences } from '../consequences.ts'
import { inputPartitions, storedOffsets } from '../input-partitions.ts'
import { pick, serdeOf, upTo } from '../locate.ts'
import { checkStopped, StoppedApp } from '../stopped-app.ts'
import { listStores } from '../stores.ts'
import type { Move } from './move.ts'
import { moveLetters, moveQueues, moveUnread, type UnreadInput } from './move-records.ts'
import { isTemporary, moveStores } from './move-stores.ts'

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
    (await serdeOf(host, stage)) ??
    refuse(`Stage "${name}" has a key serde of your own. Give its module with --topology.`)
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
  const offsets = await storedOffsets(host, rows, inputs)
  const commands = await host.backend.readCommands()
  return inputs.flatMap((input, at) => {
    const stored = offsets[at]
    if (stored === undefined) return []
    const skips = commands.flatMap(
      (command) => (command.kind === 'reopen' && taskName(command) === taskName(input) && command.skip) || [],
    )
    const from = pastSkips(skips, input.topic, stored)
    return { ...input, from: Math.max(from, firsts[at]), lost: Math.max(0, firsts[at] - from) }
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
  const unused = (await listStores(host))
    .filter((store) => !store.stage && !isTemporary(store.name))
    .map(({ name }) => name)
  if (unused.length > 0)
    needs.push(
      `First run "millrace state drop ${unused.join(' ')}": the topology no longer has them, so they cannot be moved.`,
    )
  if (needs.length > 0 && !dryRun) refuse(needs.join(' '))
  if (!dryRun) await checkStopped(host)
  const rows = await host.backend.readTasks()
  const lost = (await unreadInputs(host, stage, rows)).filter((input) => input.lost > 0)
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
    ...(resend
      ? await consequences(
          host,
          rows.map((row) => ({ task: taskName(row), code: 'MYSQL_BEHIND' })),
          'resend',
        )
      : []),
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
  const words = `repartition --stage ${stage.name} --to ${to}`
  const held = await StoppedApp.claim(host, await inputPartitions(transport, outline), {
    more: upTo(to).map((partition) => ({ stage: stage.name, partition })),
    resend,
    finishes: ({ progress }) => progress.unfinished === words,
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
  // Windows that have closed must stay closed. Where the number is a multiple, this is the task that the keys come from.
  for (const [partition, task] of tasks.entries()) {
    task.progress = { ...task.progress, clocks: tasks[partition % before.partitions].progress.clocks }
  }
  await raiseLayoutNumber(backend)
  await held.mark(words)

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
  await held.mark(undefined)
  await held.release()
}
