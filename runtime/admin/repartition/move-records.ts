import type { Bytes } from '../../../core/bytes.ts'
import { idPages, MOVED, UNRESOLVED } from '../../../state/dead-letter.ts'
import { scanQueue } from '../../../state/queue/scan-queue.ts'
import { recordsName } from '../../../state/stores.ts'
import { keyBytes, place } from '../../placement.ts'
import { readRange } from '../../read-range.ts'
import type { RawRecord } from '../../record-batch.ts'
import { type LetterRecord, stepRecord, topicRecord } from '../../task/dead-letter.ts'
import { holdOf } from '../../task/holds.ts'
import { turnOf } from '../../task/letter-writer.ts'
import { movedTo } from '../../task/progress.ts'
import { countName } from '../../task/tally.ts'
import { nameOf } from '../../transport-errors.ts'
import { kafkaOf } from '../admin-host.ts'
import type { InputPartition } from '../input-partitions.ts'
import type { HeldTask } from '../stopped-app.ts'
import { commitIfGrown, type Move } from './move.ts'

const LETTERS_AT_ONCE = 100

export interface UnreadInput extends InputPartition {
  readonly from: number
}

/** A parked record runs before its task reads any input. Returns its size. */
function park(
  { host, stage }: Move,
  { results }: HeldTask,
  step: string,
  record: LetterRecord,
  key: Bytes | null,
  attempts = 0,
): number {
  const before = results.bytes
  const cause = {
    step,
    code: MOVED,
    error: 'It was on its way when its stage gained partitions.',
    failedAt: Math.floor(host.clock.now()),
  }
  results.addLetter({
    ...record,
    ...cause,
    state: 'parked',
    attempts,
    hold: holdOf(stage.onError, key),
    turn: turnOf(stage, record.origin),
  })
  return results.bytes - before
}

/** Gives dead letters and commands to their keys' new owners. */
export async function moveLetters({ host: { backend }, stage, held, tasks, after, ownerOf }: Move): Promise<void> {
  for await (const ids of idPages(backend.deadLetters, { states: [...UNRESOLVED, 'parked'] }, LETTERS_AT_ONCE)) {
    for (const letter of await backend.deadLetters.read({ ids }, 0, LETTERS_AT_ONCE)) {
      const { key, origin, partition, state, step } = letter
      if (letter.stage !== stage.name || key === null) continue
      const owner = 'topic' in origin ? tasks[place(after, key)] : ownerOf(key.toString())
      if (owner === tasks[partition]) continue
      owner.results.deadLetters.push({ ...letter, turn: 0 })
      if (state !== 'parked') continue
      tasks[partition].results.tally.add(countName('parked', step), -1)
      owner.results.tally.add(countName('parked', step), 1)
    }
    await held.commit(tasks)
  }
  for (const { id, ...command } of await backend.readCommands()) {
    if (command.stage !== stage.name || command.kind === 'reopen') continue
    await backend.addCommand({ ...command, partition: ownerOf(command.key).claim.partition })
    tasks[command.partition].results.commands.push(id)
  }
  await held.commit(tasks)
}

/** Empties the queues. Each record enters its step again, with the same idempotency key. */
export async function moveQueues(move: Move): Promise<void> {
  const { host, stage, held, tasks, after, ownerOf } = move
  for (const { name: step } of stage.stores.filter(({ kind }) => kind === 'queue')) {
    for (const task of tasks) {
      for await (const { row, records } of scanQueue(host.backend, { name: step, partition: task.claim.partition })) {
        for (const { id, key, timestamp, headers, redrives, text } of records) {
          const record = stepRecord(
            { step, as: 'input', ...(id && { call: id }) },
            { key, timestamp, headers },
            () => text,
          )
          if (key === null) park(move, task, step, record, null, redrives)
          else park(move, ownerOf(key), step, record, keyBytes(after, key), redrives)
        }
        task.results.tally.add(countName('waiting', step), -records.length)
        for (const name of [step, recordsName(step)]) task.state.rows.set(name, { put: [], remove: [row] })
        await held.commit(tasks)
        host.onProgress?.(`${step}: emptying the queue of partition ${task.claim.partition}`)
      }
    }
  }
}

/**
 * Unread records that were placed by the old count, and belong elsewhere by the new, go to their new owners. Then each
 * task takes its own records up to the last of those, since it has only one offset to go on from. A key's older records
 * are the ones that change task, so all of those go first.
 */
export async function moveUnread(move: Move, inputs: readonly UnreadInput[]): Promise<void> {
  const { host, stage, held, tasks, before, after } = move
  const transport = kafkaOf(host)
  const ends = await transport.listOffsets(inputs, 'latest')
  const homeOf = ({ partition, internal }: InputPartition, { key }: RawRecord): number =>
    key && (internal || place(before, key) === partition) ? place(after, key) : partition
  const hand = (input: InputPartition, raw: RawRecord, owner: HeldTask): number => {
    const { step } = stage.inputs.find(({ topic }) => topic === input.topic) as (typeof stage.inputs)[number]
    owner.results.tally.add(countName('in', step), 1)
    host.onProgress?.(`${nameOf(input)}: at offset ${raw.offset}`)
    return park(move, owner, step, topicRecord(input, raw), raw.key)
  }

  for (const [at, input] of inputs.entries()) {
    const task = tasks[input.partition]
    const { topic, topicId } = input
    task.progress = movedTo(task.progress, { [topic]: { topicId, offset: input.from } })
    const from = Math.max(input.from, task.progress.handedOver?.[topic] ?? 0)
    for await (const raw of readRange(transport, { ...input, from, to: ends[at] })) {
      const home = homeOf(input, raw)
      if (home === input.partition) continue
      task.progress = { ...task.progress, handedOver: { ...task.progress.handedOver, [topic]: raw.offset + 1 } }
      await commitIfGrown(move, hand(input, raw, tasks[home]))
    }
  }
  for (const input of inputs) {
    const task = tasks[input.partition]
    const { topic, topicId } = input
    for await (const raw of readRange(transport, { ...input, to: task.progress.handedOver?.[topic] ?? 0 })) {
      task.results.tally.add(countName('read', topic), 1)
      task.results.tally.add(countName('gaps', topic), raw.offset - task.progress.inputs[topic].offset)
      task.progress = {
        ...task.progress,
        inputs: { ...task.progress.inputs, [topic]: { topicId, offset: raw.offset + 1 } },
      }
      if (homeOf(input, raw) === input.partition) await commitIfGrown(move, hand(input, raw, task))
    }
  }
  await held.commit(tasks)
}
