import { RecordError } from '../../core/errors.ts'
import { NO_HEADERS } from '../../core/headers.ts'
import { dayOf, firstKeptDay, isBefore, toTableRow } from '../../core/table-row.ts'
import { DAY_MS } from '../../core/units.ts'
import type { AnyRecord, Flow } from '../../processors/operator.ts'
import type { TableStep } from '../../topology/step.ts'
import { copyHeaders } from './dead-letter.ts'
import type { Scope } from './unit.ts'

/** What a row costs in memory until its checkpoint, beside its text. */
const ROW_BYTES = 200
const CELL_BYTES = 32

/** Returns the step's receiver. It refuses what no column could mean, and leaves the rest to MySQL. */
export function rowEmitter(step: TableStep, scope: Scope & { now: number }, flow: Flow): (record: AnyRecord) => void {
  const { table } = step
  const { columns, version } = table
  let keptFrom: string | undefined
  let today = 0

  return ({ key, value, timestamp, headers }) => {
    const row = toTableRow(table, value)
    if (!version && row.cells[0] !== key) {
      throw new RecordError(
        'WRONG_KEY',
        `Table "${table.fullName}" has no version, so each row's "${columns[0].name}" must be its record's key.`,
      )
    }
    if (today !== Math.floor(scope.now / DAY_MS)) {
      today = Math.floor(scope.now / DAY_MS)
      keptFrom = firstKeptDay(table, scope.now)
    }
    if (isBefore(dayOf(table, row), keptFrom)) return flow.drop('expired')
    const { unit } = scope
    const letter = unit.origin.kind === 'letter' && unit.firstStep === step.name ? unit.origin.letter : undefined
    const size = ROW_BYTES + CELL_BYTES * columns.length + row.size
    const own = headers.length === 0 ? NO_HEADERS : copyHeaders(headers)
    unit.add({ kind: 'row', step, row, size, key, timestamp, headers: own, letter })
  }
}
