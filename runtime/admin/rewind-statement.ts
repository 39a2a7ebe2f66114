import type { TaskRow } from '../../state/backend.ts'
import { UNRESOLVED } from '../../state/dead-letter.ts'
import { type StageOutline, type StepOutline, stagesFrom } from '../setup/outline.ts'
import { parseProgress } from '../task/progress.ts'
import { totalsOf } from '../task/tally.ts'
import type { Servers } from './admin-host.ts'
import { sumOf } from './reconciliation.ts'
import type { CheckedRewind, Move } from './rewind-plan.ts'

/** Steps that know a record when they meet it again. */
const REMEMBERING = ['deduplicate', 'inOrder', 'batch']
/** Steps that have state, which a record leaves as it was. */
const PASSING = ['mapAsync', 'after', 'join', 'leftJoin', 'outerJoin']

function sentence(names: readonly string[], text: (list: string) => string): string[] {
  return names.length === 0 ? [] : [text([...new Set(names)].map((name) => `"${name}"`).join(', '))]
}

function keeping(steps: readonly StepOutline[]): string[] {
  const named = (remembers: boolean): string[] =>
    steps
      .filter(
        ({ stores, kind }) => stores.length > 0 && !PASSING.includes(kind) && REMEMBERING.includes(kind) === remembers,
      )
      .map(({ name }) => name)
  return [
    'State and dead letters are kept. A record that failed before becomes a second dead letter.',
    ...sentence(named(true), (list) => `Records whose id or version is still remembered go no further than ${list}.`),
    ...sentence(
      named(false),
      (list) => `Each record that gets as far as ${list} changes the state there a second time.`,
    ),
    ...sentence(
      steps.filter(({ onEventTime }) => onEventTime).map(({ name }) => name),
      (list) =>
        `The event time of ${list} stays, so records of closed windows are late there. To compute those again, clear the state.`,
    ),
  ]
}

async function clearing({ backend }: Servers, rows: readonly TaskRow[]): Promise<string[]> {
  const counts = rows.flatMap(({ progress }) => Object.entries(parseProgress(progress).counts))
  const waiting = sumOf(Object.values(totalsOf(counts, 'waiting')))
  const letters = sumOf(Object.values(await backend.deadLetters.count({ states: [...UNRESOLVED, 'parked'] })))
  return [
    'All state, deadlines and counts are cleared, and unread records of internal topics are skipped.',
    `${waiting} records that wait in steps are forgotten, and ${letters} dead letters and parked records are discarded. ` +
      'Only those that are read again come back.',
  ]
}

export async function rewindStatement(
  servers: Servers,
  outline: readonly StageOutline[],
  rows: readonly TaskRow[],
  moves: readonly Move[],
  { state }: CheckedRewind,
): Promise<string[]> {
  const stages = stagesFrom(
    moves.filter(({ from, to }) => to < from).map(({ topic }) => topic),
    outline,
  )
  const internal = outline.flatMap(({ inputs }) => inputs.filter((input) => input.internal).map(({ topic }) => topic))
  const outputs = stages.flatMap(({ writes }) => writes).filter((topic) => !internal.includes(topic))
  return [
    `Up to ${sumOf(moves.map(({ from, to }) => from - to))} records will be read again.`,
    ...(state === 'keep' ? keeping(stages.flatMap(({ steps }) => steps)) : await clearing(servers, rows)),
    ...sentence(
      stages.flatMap(({ steps }) => steps.filter(({ kind }) => kind === 'mapAsync').map(({ name }) => name)),
      (list) => `Each record that gets as far as ${list} is called again, with a new idempotency key.`,
    ),
    ...sentence(outputs, (list) => `What they give will be sent again to ${list}. Readers see it as new records.`),
    ...sentence(
      stages.flatMap(({ tables }) => tables),
      (list) =>
        `Their rows will be written again to ${list}. No table is emptied. One with no version goes back to old values until the app has caught up.`,
    ),
  ]
}
