import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'
import type { KeyWindows } from './key-windows.ts'
import type { Window } from './window-rows.ts'
import type { Windows } from './windows.ts'

/**
 * There is a window that ends at each record, and one that starts just after it once a later record lies in that. So a
 * new window holds what a neighbour holds, and no record need be kept.
 */
function slide(windows: KeyWindows, sizeMs: number): undefined {
  const { timestamp } = windows.record
  const startingAt = (start: number): Window => ({ start, end: start + sizeMs })
  if (!windows.isOpen(timestamp + sizeMs)) return windows.reject(startingAt(timestamp))
  const near = (['closed', 'open'] as const).flatMap((which) =>
    windows.stored(which, timestamp - sizeMs, timestamp + 1 + sizeMs),
  )
  const has = (start: number): boolean => near.some((each) => each.start === start)
  const ownStart = Math.max(0, timestamp - sizeMs)
  const own = near.find(({ start }) => start === ownStart)
  const earlier = near.findLast(({ end }) => end < timestamp)
  const around = near.filter(({ start, end }) => start <= timestamp && timestamp <= end)
  const previous = own && own.timestamp >= timestamp ? undefined : (earlier ?? own)?.timestamp
  const reachesBack = previous !== undefined && previous >= ownStart

  // Read before the record is added to it.
  const last = around.at(-1)
  const following = last && last.timestamp > timestamp && !has(timestamp + 1) && { ...last, total: last.cell.get() }
  if (!own) windows.add(startingAt(ownStart), reachesBack ? earlier?.cell.get() : undefined)
  const starts = around.map(({ start }) => start)
  if (previous !== undefined && previous + 1 > ownStart && !has(previous + 1)) starts.push(previous + 1)
  for (const start of starts.sort((a, b) => a - b)) windows.add(startingAt(start))
  if (following) windows.set(startingAt(timestamp + 1), following.total, following.timestamp)
}

/** A window for each distinct set of a key's records that lie at most `size` apart. */
export function sliding(size: Duration): Windows<'time'> {
  const sizeMs = checkOptions('sliding()', durationOption, size)
  return {
    kind: 'time',
    closesAfterMs: 1,
    recallMs: sizeMs + 1,
    reach: (timestamp) => [timestamp - sizeMs, timestamp + 1 + sizeMs],
    add: (windows) => slide(windows, sizeMs),
  }
}
