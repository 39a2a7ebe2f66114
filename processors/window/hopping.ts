import { z } from 'zod'
import { MAX_HOPS } from '../../core/limits.ts'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'
import type { Windows } from './windows.ts'

const hoppingOptions = z
  .object({ size: durationOption, advance: durationOption })
  .refine(({ size, advance }) => advance <= size && size <= advance * MAX_HOPS, {
    path: ['advance'],
    message: `must be from 1/${MAX_HOPS} of the size up to the size`,
  })

function aligned(sizeMs: number, advanceMs: number): Windows<'time'> {
  const firstStart = (timestamp: number): number =>
    Math.floor(Math.max(0, timestamp - sizeMs + advanceMs) / advanceMs) * advanceMs
  return {
    kind: 'time',
    closesAfterMs: 0,
    recallMs: 0,
    reach: (timestamp) => [firstStart(timestamp) + sizeMs, timestamp - (timestamp % advanceMs) + sizeMs],
    add(windows) {
      const { timestamp } = windows.record
      for (let start = firstStart(timestamp); start <= timestamp; start += advanceMs) {
        windows.add({ start, end: start + sizeMs })
      }
    },
  }
}

/** Windows of one size that begin every `advance`, counted from 1970 in UTC. */
export function hopping(size: Duration, advance: Duration): Windows<'time'> {
  const checked = checkOptions('hopping()', hoppingOptions, { size, advance })
  return aligned(checked.size, checked.advance)
}

/** Windows of one size that follow each other, counted from 1970 in UTC. */
export function tumbling(size: Duration): Windows<'time'> {
  const sizeMs = checkOptions('tumbling()', durationOption, size)
  return aligned(sizeMs, sizeMs)
}
