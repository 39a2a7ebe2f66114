import { within } from '../../core/clock.ts'
import { iso } from '../../core/describe-time.ts'
import { messageOf } from '../../core/errors.ts'
import type { TaskRow } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import type { Choice, StoppedTask } from '../instance/stops.ts'
import { partitionsOf } from '../plan.ts'
import { readRange } from '../read-range.ts'
import { BatchReader, type RawRecord } from '../record-batch.ts'
import { stagesFrom } from '../setup/outline.ts'
import { parseProgress } from '../task/progress.ts'
import { nameOf } from '../transport-errors.ts'
import { type AdminHost, kafkaOf } from './admin-host.ts'
import { openBatches } from './batches.ts'
import { inputPartitions, storedOffsets } from './input-partitions.ts'

const SHOWN = 20
const MOST_COUNTED = 1000
const VALUE_LENGTH = 160
const KAFKA_PATIENCE_MS = 30_000
const BEHIND = ['MYSQL_BEHIND', 'OTHER_STORE']
const IN_DOUBT = [...BEHIND, 'MARKER_LOST', 'UNPUBLISHABLE']

/** Counts the records, and keeps the first few as lines. */
class Sample {
  count = 0
  readonly lines: string[] = []

  add(topic: string, { key, value }: RawRecord): void {
    if (++this.count > SHOWN) return
    const text = String(value).replaceAll('\n', ' ')
    this.lines.push(
      `  ${topic} ${key === null ? '(no key)' : JSON.stringify(String(key))} ${text.slice(0, VALUE_LENGTH).toWellFormed()}${text.length > VALUE_LENGTH ? '...' : ''}`,
    )
  }

  under(heading: string): string[] {
    return this.count === 0
      ? []
      : [heading, ...this.lines, ...(this.count > SHOWN ? [`  and ${this.count - SHOWN} more`] : [])]
  }
}

/** What a choice would read, send or leave out. A decision can be made without Kafka, so its absence is only noted. */
export async function consequences(
  host: AdminHost,
  stops: readonly Pick<StoppedTask, 'task' | 'code'>[],
  choice: Choice,
): Promise<string[]> {
  const rows = await host.backend.readTasks()
  const having = (codes: readonly string[]): TaskRow[] =>
    rows.filter((row) => stops.some(({ task, code }) => task === taskName(row) && codes.includes(code)))
  const behind = having(BEHIND)
  const lines: string[] = []
  const work = async (): Promise<void> => {
    lines.push(...(await outboxes(host, having(IN_DOUBT), choice)))
    if (behind.length === 0) return
    lines.push(...(await reopened(host, behind)), ...(await offsetsBetween(host, behind, choice)))
    if (choice === 'resend') lines.push(...(await sentSince(host, behind)))
  }
  const noted = work().catch((error) => lines.push(`The rest cannot be shown: ${messageOf(error)}`))
  return (await within(host.clock, KAFKA_PATIENCE_MS, noted))
    ? lines
    : [...lines, 'The rest took too long to read from Kafka.']
}

async function outboxes(host: AdminHost, rows: readonly TaskRow[], choice: Choice): Promise<string[]> {
  const sample = new Sample()
  for (const row of rows) {
    for (const { topic, batch } of await host.backend.readOutbox(row)) {
      const reader = new BatchReader(kafkaOf(host).decompress(batch))
      for (let record = reader.next(); record; record = reader.next()) sample.add(topic, record)
    }
  }
  return sample.under(
    `${sample.count} stored outputs are ${choice === 'resend' ? 'sent, perhaps for the second time' : 'dropped'}:`,
  )
}

async function reopened(host: AdminHost, rows: readonly TaskRow[]): Promise<string[]> {
  const batches = await openBatches(host, { limit: SHOWN + 1 }, rows)
  if (batches.length === 0) return []
  return [
    'These batches are open in MySQL. One that was sent since goes out again under the same id, perhaps with other items:',
    ...batches.slice(0, SHOWN).map(({ id, key, count }) => `  ${id} ${JSON.stringify(key)} ${count} items`),
    ...(batches.length > SHOWN ? ['  and more: see "millrace pending"'] : []),
  ]
}

async function offsetsBetween(host: AdminHost, rows: readonly TaskRow[], choice: Choice): Promise<string[]> {
  const transport = kafkaOf(host)
  const inputs = (await inputPartitions(transport, host.outline)).filter((input) =>
    rows.some((row) => taskName(row) === taskName(input)),
  )
  const stored = await storedOffsets(host, rows, inputs)
  const committed = await transport.peekGroupOffsets(host.app, inputs)
  const lines: string[] = []
  for (const [at, input] of inputs.entries()) {
    const [from, to] = [stored[at] ?? 0, committed[at]?.offset ?? 0]
    if (to > from)
      lines.push(
        `Offsets ${from} to ${to - 1} of ${nameOf(input)} are ${choice === 'resend' ? 'read again' : 'left out of the state'}.`,
      )
  }
  return lines
}

/** By the records' timestamps, from the newest checkpoint that MySQL has of these tasks. */
async function sentSince(host: AdminHost, rows: readonly TaskRow[]): Promise<string[]> {
  const { outline } = host
  const transport = kafkaOf(host)
  const since = Math.max(0, ...rows.map(({ progress }) => (parseProgress(progress).at ?? 0) + 1))
  const inputs = outline.flatMap((stage) => stage.inputs.map((input) => ({ ...input, stage: stage.name })))
  const read = inputs.filter(({ stage }) => rows.some((row) => row.stage === stage)).map(({ topic }) => topic)
  const outputs = stagesFrom(read, outline)
    .flatMap(({ writes }) => writes)
    .filter((topic) => !inputs.some((input) => input.internal && input.topic === topic))
  const sample = new Sample()
  for (const [topic, { id: topicId, partitions }] of await transport.describeTopics(outputs)) {
    const all = partitionsOf(topic, partitions)
    const [froms, tos] = [await transport.listOffsets(all, since), await transport.listOffsets(all, 'latest')]
    for (const [at, partition] of all.entries()) {
      for await (const record of readRange(transport, { ...partition, topicId, from: froms[at], to: tos[at] })) {
        if (sample.count === MOST_COUNTED) break
        sample.add(topic, record)
      }
      host.onProgress?.(`${nameOf(partition)}: ${sample.count} outputs found`)
    }
  }
  const time = iso(since)
  const heading = `${sample.count === MOST_COUNTED ? 'At least ' : ''}${sample.count} outputs were sent after ${time}, which is as far as MySQL goes. What they hold is sent again, under new ids unless the batch is listed above:`
  return sample.count === 0
    ? [`No output has a time after ${time}, which is as far as MySQL goes.`]
    : sample.under(heading)
}
