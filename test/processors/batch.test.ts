import type { BatchStepOptions, Topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { A, deadCodes, numbers, output, pipeline } from './fixtures.ts'

function batching(options: Partial<BatchStepOptions<number>>): Topology {
  return pipeline((stream) => stream.groupByKey().batch('all', { maxWait: '1m', ...options }))
}

test('without id or idle, equal records are separate items that wait for maxWait', async () => {
  await using driver = await testDriver(batching({}), { now: 0 })
  for (const n of [1, 1]) await driver.send(numbers, n, A)
  await driver.advance('1h')
  expect(driver.read(output)).toMatchObject([{ items: [1, 1], openedAt: 0, sealedAt: 60_000, reason: 'max-wait' }])
})

test('maxBytes bounds the items as JSON, and the one that does not fit opens the next batch', async () => {
  const app = pipeline((stream) =>
    stream
      .groupByKey()
      .mapValues((n) => 'x'.repeat(n))
      .batch('all', { maxWait: '1m', maxBytes: '1KiB' })
      .mapValues(({ reason, items }) => [reason, ...items.map(({ length }) => length)]),
  )
  await using driver = await testDriver(app)
  for (const n of [500, 518, 1, 2000, 7]) await driver.send(numbers, n, A)
  await driver.advance('1h')
  expect(driver.read(output)).toEqual([
    ['max-bytes', 500, 518],
    ['max-bytes', 1],
    ['max-bytes', 2000],
    ['max-wait', 7],
  ])
})

test('a throw after batch dead-letters the batch whole, as it was, and not the record that filled it', async () => {
  const app = pipeline((stream) =>
    stream
      .groupByKey()
      .batch('all', { maxWait: '1m', maxSize: 2, id: (n) => n })
      .mapValues(({ items }) => (items as number[]).splice(0).map((n) => n.toFixed(n))),
  )
  await using driver = await testDriver(app)
  for (const n of [-1, 1, 1, 2, 3]) await driver.send(numbers, n, A)
  expect(driver.read(output)).toEqual([['2.00', '3.000']])
  const letters = await driver.deadLetters()
  expect(letters).toMatchObject([{ step: 'mapValues#1', origin: { step: 'all' } }])
  expect(JSON.parse(String(letters[0].value))).toMatchObject({ items: [-1, 1], reason: 'max-size' })
  expect(driver.dropped()).toEqual({ duplicate: 1 })
})

test.each([
  [undefined, ['UNHANDLED'], {}],
  ['drop', [], { amendment: 1 }],
] as const)('with amendments: %s, a late change is accounted for', async (amendments, codes, dropped) => {
  await using driver = await testDriver(batching({ maxSize: 1, id: () => 'one', amendments }))
  for (const n of [1, 2]) await driver.send(numbers, n, A)
  expect([await deadCodes(driver), driver.dropped()]).toEqual([codes, dropped])
})

test.each([
  ['BAD_KEY', { id: () => undefined as never }],
  ['BAD_VERSION', { id: String, version: () => '2' as never }],
  ['BAD_VERSION', { id: String, version: () => Number.NaN }],
])('a record is dead-lettered as %s and opens no batch', async (code, options) => {
  await using driver = await testDriver(batching(options))
  await driver.send(numbers, 1, A)
  expect([await deadCodes(driver), await driver.admin.pending('all', 'a')]).toEqual([[code], undefined])
})

test('an async version stops the task, like any other async callback', async () => {
  await using driver = await testDriver(batching({ id: String, version: (async () => 1) as never }))
  await expect(driver.send(numbers, 1, A)).rejects.toMatchObject({ code: 'ASYNC_CALLBACK' })
})

test('batches can be batched again', async () => {
  const app = pipeline((stream) =>
    stream
      .groupByKey()
      .batch('pairs', { maxWait: '1m', maxSize: 2 })
      .mapValues(({ items }) => items)
      .batch('all', { maxWait: '5m' }),
  )
  await using driver = await testDriver(app)
  for (const n of [1, 2, 3]) await driver.send(numbers, n, A)
  await driver.advance('1h')
  expect(driver.read(output)).toMatchObject([{ items: [[1, 2], [3]] }])
})
