import type { Headers } from '../../core/headers.ts'
import type { Unit } from './unit.ts'

/** It goes with a delayed record through queues and internal topics, and is taken off where the record comes out. */
const DELAYED = 'millrace-delayed'

function hasMark(headers: Headers): boolean {
  return headers.length > 0 && headers[headers.length - 1][0] === DELAYED
}

export function withoutMark(headers: Headers): Headers {
  return hasMark(headers) ? headers.slice(0, -1) : headers
}

/** The headers for a record that the unit hands to a later one. */
export function marked({ delayed }: Unit, headers: Headers): Headers {
  return delayed && !hasMark(headers) ? [...headers, [DELAYED, null]] : headers
}

/** Moves the mark from the headers to the unit that takes their record on. */
export function unmarked(unit: Unit, headers: Headers): Headers {
  if (hasMark(headers)) unit.delayed = true
  return withoutMark(headers)
}
