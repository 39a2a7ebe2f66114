import { RecordError } from '../../core/errors.ts'
import { rowHash, rowToJson } from '../../core/table-row.ts'
import type { TableSession } from '../../state/table-session.ts'
import type { Stage } from '../../topology/stage.ts'
import type { TableStep } from '../../topology/step.ts'
import { causeOf, stepRecord } from './dead-letter.ts'
import { turnOf } from './letter-writer.ts'
import type { Results } from './results.ts'
import { countName } from './tally.ts'
import type { RowEmit } from './unit.ts'

/** Each costs several round trips in the instance's checkpoint, which one key must not hold up. */
const MAX_ROUNDS = 4
const UNTRIED = `It was not tried, since the ${MAX_ROUNDS} newer rows of its key were refused. Redrive it by its id.`

/** The one that wins sorts last. Of equal versions that is a delete, or else the first to come. */
function byVersion({ row: a }: RowEmit, { row: b }: RowEmit): number {
  return a.version < b.version ? -1 : a.version > b.version ? 1 : Number(a.deletes) - Number(b.deletes)
}

export interface RowWork {
  readonly stage: Stage
  readonly step: TableStep
  readonly emits: readonly RowEmit[]
  readonly now: number
  /** What a refused row holds up. */
  readonly hold: string | undefined
}

/**
 * Writes the newest row of each key. If that is refused, the one before it takes its place, for a few rounds.
 * Counts and dead letters go to `results`.
 */
export async function writeRows(session: TableSession, work: RowWork, results: Results): Promise<void> {
  const { step, emits } = work
  const { table } = step
  let queues = [...Map.groupBy(emits, ({ row }) => row.id).values()]
  if (table.version) for (const queue of queues) if (queue.length > 1) queue.reverse().sort(byVersion)
  let left = emits.length
  for (let round = 0; queues.length > 0 && round < MAX_ROUNDS; round++) {
    const newest = queues.map((queue) => queue.pop() as RowEmit)
    const rows = newest.map(({ row }) => row)
    if (!table.version && round === 0) await session.supersede(table, rows)
    const { applied, refused } = await session.write(table, rows)
    results.tally.add(countName('passed', step.name), applied)
    left -= applied
    // With no version, only the newest row of a key may ever be redriven.
    for (const emit of table.version || round === 0 ? newest.filter(({ row }) => refused.has(row)) : []) {
      refuse(work, emit, refused.get(emit.row) as string, results)
      left--
    }
    queues = queues.filter((queue, at) => queue.length > 0 && refused.has(rows[at]))
  }
  const untried = table.version ? queues.flat() : []
  for (const emit of untried) refuse(work, emit, UNTRIED, results)
  left -= untried.length
  results.tally.add(countName('dropped', step.name, table.version ? 'stale' : 'replaced'), left)
}

function refuse(
  { stage, step: { name: step, table }, now, hold }: RowWork,
  emit: RowEmit,
  reason: string,
  results: Results,
): void {
  const { row, letter } = emit
  const record = stepRecord({ step, as: row.deletes ? 'delete' : 'input' }, emit, () => rowToJson(table, row))
  results.addLetter({
    ...record,
    ...causeOf({ step, error: new RecordError('ROW_REFUSED', reason) }, now),
    id: letter?.id,
    state: 'open',
    hold,
    attempts: letter ? letter.attempts + 1 : 0,
    turn: turnOf(stage, record.origin),
    row: table.version ? undefined : rowHash(table, row),
  })
}
