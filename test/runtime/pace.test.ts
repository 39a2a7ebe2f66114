import { expect, test } from 'vitest'
import { Pace } from '../../runtime/task/pace.ts'

function settledLimit(msPerUnit, waitedMs) {
  const pace = new Pace(64, 1 << 20)
  for (let step = 0; step < 50; step++) pace.record(pace.limit, { busyMs: pace.limit * msPerUnit, waitedMs })
  return pace.limit
}

test('a step that needs no loads stays short', () => {
  expect(settledLimit(0.01, 0)).toBe(512)
  expect(settledLimit(1, 0)).toBe(8)
})

test('slow loads are shared among more records, up to a bound', () => {
  expect(settledLimit(0.01, 60)).toBe(2048)
  expect(settledLimit(0.01, 60_000)).toBe(4096)
})
