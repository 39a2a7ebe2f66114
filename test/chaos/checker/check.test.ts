import { expect, test } from 'vitest'
import { TOPICS, WINDOWS } from '../job.ts'
import { check } from './check.ts'
import type { Evidence, Logged, LoggedRequest } from './evidence.ts'

const { idleMs, maxWaitMs } = WINDOWS

function logged(offset: number, timestamp: number, body: object): Logged {
  return { partition: 0, offset, timestamp, key: 'WH-1', value: JSON.stringify(body), headers: {} }
}

function order(order_id: string, quantity: number, version = 1): object {
  return { order_id, location_id: 'WH-1', items: [{ sku: 'S1', quantity }], version }
}

function request(offset: number, at: number, body: object): LoggedRequest {
  return { ...logged(offset, at, body), acknowledgedAt: at + 10 }
}

function batch(batch_id: string, order_ids: string[], quantity: number, at: number, reason = 'idle'): Logged {
  const [items, flushed_at] = [[{ sku: 'S1', quantity }], new Date(at).toISOString()]
  return logged(0, at + 10, { batch_id, location_id: 'WH-1', order_ids, items, flushed_at, reason })
}

function amendment(amendment_id: string, previous: object, request: object): Logged {
  return logged(0, 0, { amendment_id, batch_id: 'b1', location_id: 'WH-1', order_id: 'A', previous, request })
}

const bad = { ...request(5, 900, {}), key: 'bad-1' }
const letter = { ...bad, headers: { 'millrace-origin-partition': '0', 'millrace-origin-offset': '5' } }
const first = batch('b1', ['A', 'B'], 12, 800 + idleMs)
const second = batch('b2', ['D'], 1000, 20_000 + idleMs)
const edit = amendment('a1', order('A', 2, 2), order('A', 3, 3))

/** A is edited before and after its batch, B is repeated, C is cancelled in time, and D comes later. */
const sound: Evidence = {
  requests: [
    request(0, 0, order('C', 100)),
    request(1, 500, order('A', 1)),
    request(2, 600, order('B', 10)),
    request(3, 700, { order_id: 'C', location_id: 'WH-1', version: 2, cancelled: true }),
    request(4, 800, order('A', 2, 2)),
    bad,
    request(6, 1000, order('B', 10)),
    request(7, 1100, order('A', 1)),
    request(8, 15_000, order('A', 3, 3)),
    request(9, 20_000, order('D', 1000)),
  ],
  batches: [first, second],
  amendments: [edit],
  deadLetters: [letter],
  aborted: { batches: [first], amendments: [edit] },
  deadLetterRows: [bad],
  counts: {
    [`read ${TOPICS.requests}`]: 10,
    [`written ${TOPICS.repartition}`]: 9,
    [`read ${TOPICS.repartition}`]: 9,
    [`written ${TOPICS.batches}`]: 2,
    [`written ${TOPICS.amendments}`]: 1,
    [`written ${TOPICS.deadLetters}`]: 1,
    'dead-lettered source BAD_VALUE': 1,
    'dropped transfers replaced': 2,
    'dropped transfers cancelled': 1,
    'dropped transfers duplicate': 1,
    'dropped transfers stale': 1,
  },
}

const sent = (...batches: Logged[]): Partial<Evidence> => ({ batches, aborted: { batches: [], amendments: [] } })
const abortedToo = (copy: Logged): Partial<Evidence> => ({ aborted: { batches: [copy], amendments: [] } })
const secondAt = (at: number, reason?: string): Logged => batch('b2', ['D'], 1000, at, reason)

test('a sound run has no violation', () => {
  expect(check(sound)).toEqual([])
})

test('an order that was cancelled again may have started the hard window', () => {
  expect(check({ ...sound, ...sent(batch('b1', ['A', 'B'], 12, maxWaitMs, 'max-wait'), second) })).toEqual([])
})

test.each<[string, Partial<Evidence>, string]>([
  ['a lost batch', sent(first), 'lost: Order WH-1/D is in no batch'],
  ['a batch sent twice', sent(first, second, second), 'repeated: batch_id b2 was committed 2 times'],
  ['an order in two batches', sent(first, second, batch('b3', ['B'], 10, 30_000)), 'repeated: Order WH-1/B'],
  ['an order that nobody made', sent(first, second, batch('b3', ['Z'], 1, 30_000)), 'wrong: Order WH-1/Z'],
  ['a cancelled order', sent(batch('b1', ['C', 'A', 'B'], 112, 5000), second), 'lost: Order WH-1/C'],
  ['an early idle batch', sent(first, secondAt(19_700 + idleMs)), 'early: .* 300 ms early'],
  ['an early hard window', sent(first, secondAt(19_700 + maxWaitMs, 'max-wait')), 'early: .* 300 ms early'],
  ['a batch stamped by a fast clock', sent(first, { ...second, timestamp: 20_100 }), 'early: .* reached Kafka'],
  [
    'a backlog taken for silence',
    sent(batch('b1', ['A'], 2, 5000), batch('b3', ['B'], 10, 8000), second),
    'early: .* already had B',
  ],
  ['a full batch that is not', sent(first, secondAt(25_000, 'max-size')), 'wrong: .* wrong reason'],
  ['orders out of order', sent(batch('b1', ['B', 'A'], 12, 5000), second), 'disordered: .* has A after'],
  ['batches out of order', sent(second, first), 'disordered: .* has A after'],
  ['a location in two partitions', sent(first, { ...second, partition: 1 }), 'disordered: The batches of WH-1'],
  ['a sum that misses an edit', sent(batch('b1', ['A', 'B'], 11, 5000), second), 'wrong: Batch b1 sums to'],
  ['a lost amendment', { amendments: [] }, 'wrong: Batch b1 sums to'],
  [
    'an amendment made twice',
    { amendments: [edit, amendment('a2', order('A', 2, 2), order('A', 3, 3))] },
    'repeated: Order WH-1/A',
  ],
  [
    'an amendment against the wrong request',
    { amendments: [amendment('a1', order('A', 1), order('A', 3, 3))] },
    'wrong: The amendments of order WH-1/A',
  ],
  ['an aborted copy with another body', abortedToo(secondAt(25_000)), 'wrong: batch_id b2 names two bodies'],
  ['an aborted batch sealed afresh', abortedToo(batch('b0', ['D'], 1000, 25_000)), 'lost: batch_id b0'],
  ['a lost dead letter', { deadLetters: [] }, 'lost: Bad request 0@5 is in the dead-letter topic 0 times'],
  ['a repeated dead letter', { deadLetterRows: [bad, bad] }, 'repeated: .* table 2 times'],
  ['a changed dead letter', { deadLetters: [{ ...letter, value: '' }] }, 'wrong: .* other bytes'],
  ['a good request dead-lettered', { deadLetterRows: [bad, sound.requests[0]] }, 'wrong: 0@0 is in'],
  ...Object.entries(sound.counts).map(([name, count]): [string, Partial<Evidence>, string] => [
    `one too many "${name}"`,
    { counts: { ...sound.counts, [name]: count + 1 } },
    'wrong: The count',
  ]),
])('the checker catches %s', (_, damage, expected) => {
  const found = check({ ...sound, ...damage }).map(({ kind, message }) => `${kind}: ${message}`)
  expect(found).toContainEqual(expect.stringMatching(`^${expected}`))
})
