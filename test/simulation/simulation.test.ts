import { expect, test } from 'vitest'
import { simulate } from './simulate.ts'

const SEEDS = 150

test('the promises hold through crashes, freezes, outages and failed calls', { timeout: 120_000 }, async () => {
  const struck = new Set()
  const redriven = new Set()
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { faults, backend } = await simulate(seed).catch((error) =>
      Promise.reject(new Error(error.message, { cause: error.cause })),
    )
    for (const fault of Object.keys(faults)) struck.add(fault)
    for (const { code } of await backend.deadLetters.read({ states: ['redriven'] }, 0, Infinity)) redriven.add(code)
  }
  expect([...struck].sort()).toEqual([
    'crash',
    'freeze',
    'late',
    'lock',
    'outage',
    'refused',
    'remote-outage',
    'stop',
    'unanswered',
  ])
  expect([...redriven].sort()).toEqual(['BAD_DATA', 'PARKED', 'ROW_REFUSED', 'THREW', 'VERSION_GAP'])
})

test.each([5, 6, 8, 9])('seed %i repeats its run call for call', async (seed) => {
  const [one, other] = [await simulate(seed), await simulate(seed)]
  expect(one.log.length).toBeGreaterThan(100)
  expect(other.log).toEqual(one.log)
})

test('a row behind four refused rows of its key is written once it is redriven by its id', async () => {
  const { backend } = await simulate(705)
  const redriven = await backend.deadLetters.read({ states: ['redriven'] }, 0, Infinity)
  expect(redriven.filter(({ error }) => error.includes('not tried'))).not.toEqual([])
})
