import assert from 'node:assert/strict'
import { fieldsOf } from '../../core/table-row.ts'
import { type Delta, idOf, journal, LONGEST_NOTE, latest } from './table-job.ts'
import type { World } from './world.ts'

/** The note that an operator puts in a refused row of the journal. */
export const PATCHED = 'fits'

const fits = ({ note }) => note.length <= LONGEST_NOTE
const byId = (rows) => Object.fromEntries(rows.map((row) => [idOf(row), row]))

/** Each key's running totals, as far as its first broken delta. */
function sumsOf(histories: readonly Delta[][], broken: ReadonlySet<string>) {
  return histories.map((history) => {
    const heldFrom = history.findIndex((delta) => broken.has(idOf(delta)))
    let total = 0
    return history.slice(0, heldFrom < 0 ? undefined : heldFrom).map(({ amount, ...rest }) => {
      total += amount
      return { ...rest, total }
    })
  })
}

/** Call it when every delta has been sent, and every open letter redriven since the last change to `broken`. */
export async function checkTables(
  world: World,
  histories: readonly Delta[][],
  broken: ReadonlySet<string>,
  patched: ReadonlySet<string>,
) {
  const sums = sumsOf(histories, broken)
  const outputs = world.read('applied').map(({ text }) => JSON.parse(text))
  assert.deepEqual(
    outputs.toSorted((a, b) => a.key.localeCompare(b.key)),
    sums.flat(),
    'each delta is applied once and in order, as far as the first that fails',
  )

  const rowsOf = (table) => byId(world.backend.tables.read(table).map((row) => fieldsOf(table, row)))
  assert.deepEqual(
    rowsOf(latest),
    byId(sums.flatMap((own) => own.findLast(fits) ?? [])),
    "a table has each key's newest row that it did not refuse",
  )
  const entries = sums
    .flat()
    .map((sum) => ({ ...sum, id: idOf(sum), note: patched.has(idOf(sum)) ? PATCHED : sum.note }))
  assert.deepEqual(rowsOf(journal), byId(entries.filter(fits)), 'a refused row is left out alone, until it is patched')

  const letters = await world.backend.deadLetters.read({}, 0, Infinity)
  const refusals = letters.filter(({ code, step }) => code === 'ROW_REFUSED' && step.startsWith(journal.fullName))
  assert.deepEqual(
    refusals.map(({ value, state }) => `${JSON.parse(String(value)).id} ${state}`).sort(),
    sums
      .flat()
      .filter((sum) => !fits(sum))
      .map((sum) => `${idOf(sum)} ${patched.has(idOf(sum)) ? 'redriven' : 'open'}`)
      .sort(),
    'each refused row is one dead letter',
  )
  const holding = letters.filter(({ code, state }) => code !== 'ROW_REFUSED' && state !== 'redriven')
  assert.deepEqual(
    [...new Set(holding.map(({ key }) => String(key)))].sort(),
    histories.filter((history, at) => sums[at].length < history.length).map(([{ key }]) => key),
    'only a key with a failing delta is held',
  )
}
