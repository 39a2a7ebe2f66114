import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'
import { END_OF_TIME } from '../timeline.ts'
import type { Windows } from './windows.ts'

/** Sessions lie more than a gap apart, so a record touches no more than two. One more may be waiting to close. */
const NEAREST = 3

/** A key's records that lie at most `gap` apart. One record can join two sessions into one. */
export function session(gap: Duration): Windows<'session'> {
  const gapMs = checkOptions('session()', durationOption, gap)
  return {
    kind: 'session',
    closesAfterMs: gapMs + 1,
    recallMs: 0,
    reach: (timestamp) => [timestamp - gapMs, END_OF_TIME, NEAREST],
    add(windows) {
      const { timestamp } = windows.record
      const touched = windows
        .stored('open', timestamp - gapMs, END_OF_TIME, NEAREST)
        .filter(({ start, end }) => start <= timestamp + gapMs && windows.isOpen(end))
      const start = Math.min(timestamp, ...touched.map((each) => each.start))
      const end = Math.max(timestamp, ...touched.map((each) => each.end))
      if (!windows.isOpen(end)) return windows.reject({ start, end })

      const total = touched.reduce<unknown>((sum, each) => windows.merge(sum, each), undefined)
      if (start < end) for (const each of touched) windows.announce(each, null, each.end)
      windows.addTo({ start, end }, total, end)
      for (const each of touched) if (each.start !== start || each.end !== end) each.cell.delete()
    },
  }
}
