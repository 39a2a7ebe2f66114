import { expect, test } from 'vitest'
import { checkExamples } from './check-examples.ts'
import type { ExampleEvidence, OrderEvent, Snapshot } from './example-evidence.ts'

function event(order_id: string, version: number, quantity: number): OrderEvent {
  return { order_id, version, type: 'updated', add: [{ sku: 'tea', quantity }] }
}

function snapshot(order_id: string, version_us: number, state: Snapshot['state'], customer_id = 'C'): Snapshot {
  return { order_id, customer_id, state, created_at: '2030-01-01T00:00:00.000Z', version_us }
}

const [open, begun, done] = [snapshot('A', 1, 'ongoing'), snapshot('B', 1, 'ongoing'), snapshot('B', 2, 'completed')]
const [beforeErasure, erased] = [snapshot('E', 1, 'completed'), snapshot('E', 2, 'erased')]
const refused = snapshot('R', 1, 'completed', 'C'.repeat(65))
const letter = { code: 'ROW_REFUSED', value: JSON.stringify(refused) }

const sound: ExampleEvidence = {
  events: [
    event('A', 2, 10),
    event('A', 1, 1),
    event('A', 2, 10),
    { order_id: 'B', version: 2, type: 'cancelled' },
    event('B', 1, 100),
  ],
  snapshots: [done, open, begun, erased, beforeErasure, open, refused, refused],
  stock: { tea: 11 },
  history: [open, done],
  ongoing: { C: ['A'] },
  deadLetters: [letter, letter],
  imbalances: { inventory: [] },
}

test('a sound run has no violations', () => {
  expect(checkExamples(sound)).toEqual([])
})

test.each<[string, Partial<ExampleEvidence>, string[]]>([
  ['a delta that was not applied', { stock: { tea: 1 } }, ['lost']],
  ['a duplicate that was applied', { stock: { tea: 21 } }, ['repeated']],
  ['a SKU with no row', { stock: {} }, ['lost']],
  ['a SKU that nobody ordered', { stock: { tea: 11, rice: 0 } }, ['wrong']],
  ['a missing row', { history: [open] }, ['lost']],
  ['an old version over a new one', { history: [open, begun] }, ['lost', 'wrong']],
  ['an erased order that came back', { history: [open, done, beforeErasure] }, ['wrong']],
  ['an order missing from the index', { ongoing: {} }, ['lost']],
  ['an order twice in the index', { ongoing: { C: ['A', 'A'] } }, ['repeated']],
  ['a finished order in the index', { ongoing: { C: ['A', 'B'] } }, ['wrong']],
  ['an empty entry in the index', { ongoing: { C: ['A'], D: [] } }, ['wrong']],
  ['a refused row with no dead letter', { deadLetters: [letter] }, ['lost']],
  ['a refused row with two', { deadLetters: [letter, letter, letter] }, ['repeated']],
  ['any other dead letter', { deadLetters: [letter, letter, { code: 'VERSION_GAP', value: '{}' }] }, ['wrong']],
  ['an imbalance', { imbalances: { warehouse: ['Step "x" took in 2 records, and accounts for 1.'] } }, ['wrong']],
])('%s is found', (_, change, kinds) => {
  expect(checkExamples({ ...sound, ...change }).map(({ kind }) => kind)).toEqual(kinds)
})
