import { expect, test } from 'vitest'
import { count } from './count.ts'

const [one, two, bad] = [1, 2, 3].map((version) => ({
  event_id: `e${version}`,
  entity_type: 'order',
  entity_id: 'A',
  version,
  data: { total: version === 3 ? -1 : 1 },
}))
const good = { sent: [one, two, bad], applied: [one, two], receipts: [one, two], deadLetters: [bad] }
const clean = { succeeded: 2, deadLetters: 1, lost: 0, outOfOrder: 0, repeated: 0, wronglyDead: 0 }

test.each([
  [{}, {}],
  [{ receipts: [one] }, { succeeded: 1, lost: 1 }],
  [{ applied: [two, one] }, { outOfOrder: 1 }],
  [{ receipts: [one, two, two] }, { repeated: 1 }],
  [{ deadLetters: [bad, one] }, { deadLetters: 2, wronglyDead: 1 }],
])('the drill counts case %#', (change, counted) => {
  expect(count({ ...good, ...change })).toEqual({ ...clean, ...counted })
})
