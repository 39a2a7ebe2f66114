import { json, store, topic, topology, upgraded } from 'millrace'
import { expect, test } from 'vitest'
import { input, scene, output as written } from '../runtime/scene.ts'
import { drive, left, output, right } from './fixtures.ts'

test.each([
  [{}, null, [1, null], {}],
  [{ onError: 'dead-letter' }, 2, [2], { stale: 1 }],
])('with %j a redriven update does not undo a later %j', async (options, later, results, dropped) => {
  let mended = false
  const prices = store('prices')
  await using driver = await drive((builder) =>
    builder
      .table(left, prices, options)
      .mapValues((value) => (value === 1 && !mended ? value.no.field : value))
      .to(output),
  )
  await driver.at(left, 'a', 1, 10)
  await driver.at(left, 'a', later, 20)
  mended = true
  await driver.admin.redrive({})
  expect([driver.read(output), await driver.admin.get(prices, 'a'), driver.dropped()]).toEqual([
    results,
    later ?? undefined,
    dropped,
  ])
})

test('a callback that returns nothing deletes nothing', async () => {
  await using driver = await drive((builder) =>
    builder
      .table(left, store('values'))
      .mapValues(() => {})
      .to(output),
  )
  await driver.at(left, 'a', 1)
  expect([driver.read(output), await driver.deadLetters()]).toMatchObject([[], [{ code: 'NO_VALUE' }]])
})

test('a table is not written to a topic that cannot show deletions', () => {
  const define = (builder) => builder.table(left, store('values')).to(topic('plain', { value: json() }))
  expect(() => topology('job', define)).toThrow('"tombstones: true"')
})

test.each([
  ['would be joined twice', (table) => table.join(table.mapValues(String), String), {}],
  ['has a retention', (table) => table.groupBy('groups', String), { retention: '1d' }],
])('a table whose results would go wrong is refused with "%s"', (message, use, options) => {
  expect(() => topology('job', (builder) => use(builder.table(left, store('values', options))))).toThrow(message)
})

test('a rewind that clears a table reads all of its topic again', async () => {
  await using driver = await drive((builder) =>
    builder
      .stream(left)
      .join(builder.table(right, store('names')), (_, name) => name)
      .to(output),
  )
  await driver.at(right, 'a', 'old name', 10)
  await driver.at(left, 'a', 1, Date.UTC(2029, 5))
  await driver.rewind({ to: { time: '2029-01-01T00:00:00Z' }, state: 'clear' })
  expect(driver.read(output)).toEqual(['old name', 'old name'])
})

test('a suppressed table shows a join its old value, and lets go on the wall clock', async () => {
  await using driver = await drive((builder) => {
    const calm = builder.table(right, store('names')).suppress('calm', { for: '1m', idle: '1s' })
    builder
      .stream(left)
      .leftJoin(calm, (_, name = 'none') => name)
      .to(output)
  })
  for (const name of ['first', 'second']) await driver.at(right, 'a', name)
  await driver.at(left, 'a', 1)
  await driver.advance('61s')
  await driver.at(left, 'a', 1)
  expect(driver.read(output)).toEqual(['none', 'second'])
})

const first = store('total')
const totalling = (state, add, show) =>
  topology('job', (builder) =>
    builder
      .stream(input)
      .groupByKey()
      .aggregate(state, () => 0, add)
      .toStream()
      .mapValues(show)
      .to(written),
  )
const sums = totalling(first, (sum, value) => sum + value, Number)

test('stored values are upgraded once each, and older code stops at a newer one', async () => {
  const second = upgraded(
    upgraded(first, (sum) => ({ sum })),
    ({ sum }) => ({ cents: 100 * sum }),
  )
  const stage = await scene(sums)
  await stage.send(2)
  await stage.stop()
  expect(await stage.admin.get(second, 'key')).toEqual({ cents: 200 })
  for (const value of [3, 4]) {
    await stage.start(
      totalling(
        second,
        ({ cents }, more) => ({ cents: cents + more }),
        ({ cents }) => cents,
      ),
    )
    await stage.send(value)
    await stage.stop()
  }
  await stage.start(sums)
  await stage.send(1)
  expect(stage.outputs()).toEqual([2, 203, 207])
  expect(stage.problems()).toContain('has had 2 upgrades, and this code has 0')
})

test('an upgrade that throws stops the task, and loses nothing', async () => {
  const stage = await scene(sums)
  await stage.send(2)
  await stage.stop()
  await stage.start(
    totalling(
      upgraded(first, (sum) => sum.no.field),
      Number,
      Number,
    ),
  )
  await stage.send(3)
  expect(stage.problems()).toContain('An upgrade of store "total" failed')
  await stage.stop()
  await stage.start(sums)
  expect(stage.outputs()).toEqual([2, 5])
})
