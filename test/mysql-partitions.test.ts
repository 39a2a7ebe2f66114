import { expect, test } from 'vitest'
import { DAY_MS } from '../core/units.ts'
import { daysToAdd } from '../state/mysql/blocks-table.ts'

test.each([1, 30, 3650, Number.POSITIVE_INFINITY])(
  "a century with nothing dropped stays ahead of the clock and within MySQL's partition limit, at %d days of retention",
  (days) => {
    const ends: number[] = []
    let leastAhead = Number.POSITIVE_INFINITY
    for (let today = 20_000; today < 56_500; today++) {
      ends.push(...daysToAdd(ends, today * DAY_MS, days * DAY_MS))
      leastAhead = Math.min(leastAhead, ends.at(-1)! - today)
    }
    expect(leastAhead).toBeGreaterThan(3)
    expect(ends.length).toBeLessThan(8192)
  },
)

test('the days of a long stop share one partition', () => {
  expect(daysToAdd([10, 11], 900.5 * DAY_MS, DAY_MS)).toEqual([900, 901, 902, 903, 904])
})
