import { expect, test } from 'vitest'
import { checkCalls } from './check-calls.ts'

const [one, two] = [1, 2].map((version) => ({ order_id: 'A', version, call: `c${version}`, saw: 2 }))
const good = { events: [two, one, two], applied: [one, two], results: [one, two], audits: [one, two] }

test.each([
  [{}, []],
  [{ results: [one] }, ['lost']],
  [{ applied: [one, two, { ...two, call: 'other' }] }, ['repeated']],
  [{ applied: [two, one] }, ['wrong']],
  [{ audits: [one, { ...two, saw: 1 }] }, ['wrong']],
])('the checker of calls judges %j', (change, kinds) => {
  expect(checkCalls({ ...good, ...change }).map(({ kind }) => kind)).toEqual(kinds)
})
