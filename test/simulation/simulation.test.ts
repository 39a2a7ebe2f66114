import { expect, test } from 'vitest'
import { simulate } from './simulate.ts'

const SEEDS = 150

test('the promises hold through crashes, freezes, outages and failed calls', { timeout: 120_000 }, async () => {
  const struck = new Set()
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { faults } = await simulate(seed).catch((error) =>
      Promise.reject(new Error(error.message, { cause: error.cause })),
    )
    for (const fault of Object.keys(faults)) struck.add(fault)
  }
  expect([...struck].sort()).toEqual(['crash', 'freeze', 'late', 'outage', 'refused', 'stop', 'unanswered'])
})

test('a seed repeats its run call for call', async () => {
  const [one, other] = [await simulate(7), await simulate(7)]
  expect(one.log.length).toBeGreaterThan(100)
  expect(other.log).toEqual(one.log)
})
