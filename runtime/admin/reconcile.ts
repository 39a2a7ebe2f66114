import { z } from 'zod'
import { iso } from '../../core/describe-time.ts'
import { ConfigError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { timeOption } from '../../core/time.ts'
import { HOUR_MS, MINUTE_MS } from '../../core/units.ts'
import type { Books } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { readOutline, type StageOutline } from '../setup/outline.ts'
import { HOURS_KEPT_MS, MINUTES_KEPT_MS, parseProgress } from '../task/progress.ts'
import { type CountKind, type Counts, countName, LETTERS_STORED } from '../task/tally.ts'
import { kafkaOf, type Servers } from './admin-host.ts'
import { inputPartitions } from './input-partitions.ts'
import { kafkaImbalances, repartitionImbalances, spanImbalances, type TaskSpan, unreadOf } from './offset-checks.ts'
import { type Reconciliation, stepBalances, stepImbalances, sumOf, type TimeRange } from './reconciliation.ts'

const rangeShape = z
  .strictObject({ from: timeOption.optional(), to: timeOption.optional() })
  .refine(({ from = 0, to = Infinity }) => from < to, { path: ['to'], message: 'must be after "from"' })

/** Stored state and Kafka can be checked only as they are now, so a range checks the counts alone. */
export async function reconcile(servers: Servers, range: TimeRange): Promise<Reconciliation> {
  const { app, backend, clock } = servers
  const transport = kafkaOf(servers)
  const given = checkOptions('reconcile()', rangeShape, range)
  const from = keptTime(given.from, clock.now(), Math.floor)
  const to = keptTime(given.to, clock.now(), Math.ceil)
  const whole = from === undefined && to === undefined
  const outline = await readOutline(backend, app)
  await backend.attach()
  const holders = whole ? outline.flatMap(({ steps }) => steps).filter(({ waiting }) => waiting) : []

  const partitions = await inputPartitions(transport, outline)
  const committed = await transport.peekGroupOffsets(app, partitions)
  const books = await backend.readBooks(holders.flatMap(({ waiting }) => waiting ?? []))
  const ends = await transport.listOffsets(partitions, 'latest')
  const rows = new Map(books.tasks.map((row) => [taskName(row), row]))
  const positions = partitions.map((each, at) => {
    const row = rows.get(taskName(each))
    return {
      ...each,
      row,
      offset: parseProgress(row?.progress).inputs[each.topic]?.offset,
      committed: committed[at],
      end: ends[at],
    }
  })

  const spans = await readSpans(servers, books, from, to)
  const counts = totalsOver(spans)
  const count = (kind: CountKind, subject: string): number => counts[countName(kind, subject)] ?? 0
  const steps = stepBalances(outline, counts)
  const imbalances = [
    ...stepImbalances(steps),
    ...sourceImbalances(outline, count),
    ...spans.flatMap((span, at) => spanImbalances(taskName(books.tasks[at]), span)),
    ...holders.flatMap(({ name }, at) =>
      unlessEqual(count('waiting', name), books.measured[at], `records waiting in step "${name}"`),
    ),
    ...(whole ? unlessEqual(counts[LETTERS_STORED] ?? 0, books.deadLetters, 'dead letters') : []),
    ...(whole ? [...positions.flatMap(kafkaImbalances), ...repartitionImbalances(outline, positions, counts)] : []),
  ]
  const inputs = outline
    .flatMap((stage) => stage.inputs)
    .map(({ topic }) => ({
      topic,
      read: count('read', topic),
      skipped: count('skipped', topic),
      unread: sumOf(positions.filter((each) => each.topic === topic).map(unreadOf)),
    }))
  return { from, to, steps, inputs, imbalances }
}

function keptTime(time: number | undefined, now: number, round: (steps: number) => number): number | undefined {
  if (time === undefined) return undefined
  if (time < now - HOURS_KEPT_MS) {
    throw new ConfigError(
      'RANGE_TOO_OLD',
      `Counts by time are kept since ${iso(now - HOURS_KEPT_MS)}. Leave "from" out to count from the start.`,
    )
  }
  const stepMs = time < now - MINUTES_KEPT_MS ? HOUR_MS : MINUTE_MS
  return round(time / stepMs) * stepMs
}

async function readSpans({ backend }: Servers, { tasks }: Books, from?: number, to?: number): Promise<TaskSpan[]> {
  const [starts, ends] = await Promise.all(
    [from, to].map((time) => (time === undefined ? [] : backend.readHistory(tasks, time))),
  )
  return tasks.map(({ progress }, at) => [
    parseProgress(from === undefined ? undefined : (starts[at] ?? progress)),
    parseProgress(ends[at] ?? progress),
  ])
}

function totalsOver(spans: readonly TaskSpan[]): Counts {
  const totals: Record<string, number> = {}
  for (const [from, to] of spans) {
    for (const [name, count] of Object.entries(to.counts))
      totals[name] = (totals[name] ?? 0) + count - (from.counts[name] ?? 0)
  }
  return totals
}

function sourceImbalances(
  outline: readonly StageOutline[],
  count: (kind: CountKind, subject: string) => number,
): string[] {
  return outline
    .flatMap(({ inputs }) => inputs)
    .flatMap(({ topic, step }) => {
      const offered = count('read', topic) + count('redriven', step)
      return offered === count('in', step)
        ? []
        : `${offered} records of "${topic}" were read or redriven, and ${count('in', step)} taken in.`
    })
}

function unlessEqual(counted: number, stored: number, what: string): string[] {
  return counted === stored ? [] : [`The counts say ${counted} ${what}, and MySQL holds ${stored}.`]
}
