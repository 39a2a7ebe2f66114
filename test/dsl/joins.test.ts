import { store, topology } from 'millrace'
import { expect, test } from 'vitest'
import { drive, late, left, output, right } from './fixtures.ts'

const pair = (a, b) => `${a}&${b}`
const joining =
  (method, options = {}, join = pair) =>
  (builder) =>
    builder
      .stream(left)
      [method]('pairs', builder.stream(right), join, { within: '10ms', grace: '5ms', ...options })
      .to(output)

test('an unmatched record goes as soon as its window and grace have passed, before the match that closed it', async () => {
  await using driver = await drive(joining('outerJoinStream', { within: { before: '2ms', after: '10ms' } }))
  await driver.at(left, 'a', 'A', 100)
  await driver.at(right, 'b', 'b', 100)
  await driver.at(left, 'c', 'C', 107)
  expect(driver.read(output)).toEqual([])
  await driver.at(left, 'd', 'D', 108)
  expect(driver.read(output)).toEqual(['undefined&b'])
  await driver.at(right, 'c', 'c', 115)
  await driver.at(right, 'd', 'd', 116)
  expect(driver.read(output)).toEqual(['C&c', 'A&undefined', 'D&d'])
})

test('a record that is out of order waits for its partner through the grace', async () => {
  await using driver = await drive(joining('leftJoinStream'))
  await driver.at(right, 'z', 'z', 115)
  await driver.at(left, 'a', 'A', 100)
  await driver.at(right, 'a', 'a', 110)
  expect(driver.read(output)).toEqual(['A&a'])
})

test('with idle an unmatched record goes on the wall clock, with its own headers', async () => {
  await using driver = await drive(joining('leftJoinStream', { within: '1m', idle: '1s' }))
  await driver.send(left, 'A', { key: 'a', headers: [['trace', 'one']] })
  await driver.advance('1m')
  expect(driver.read(output)).toEqual([])
  await driver.advance('1s')
  expect(driver.readRecords(output)).toMatchObject([{ value: 'A&undefined', headers: [['trace', Buffer.from('one')]] }])
})

test('late records can be routed, and old ones leave the store', async () => {
  await using driver = await drive(joining('joinStream', { late: (records) => records.to(late) }))
  for (const time of [100, 200]) await driver.at(left, 'a', 'A', time)
  await driver.at(right, 'a', 'a', 100)
  expect([driver.read(output), driver.read(late)]).toEqual([[], [{ side: 'right', value: 'a' }]])
  expect(await Array.fromAsync(driver.admin.export('pairs'))).toMatchObject([{ timestamp: 200 }])
})

test('a pair that cannot be joined is dead-lettered with both values', async () => {
  let mended = false
  await using driver = await drive(
    joining('joinStream', {}, (a, b) => (a === 'bad' && !mended ? a.no.field : pair(a, b))),
  )
  for (const value of ['bad', 'good']) await driver.at(left, 'a', value)
  await driver.at(right, 'a', 'a')
  mended = true
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual(['good&a', 'bad&a'])
})

test.each([
  joining('joinStream'),
  (builder) =>
    builder
      .stream(left)
      .join(builder.table(right, store('rights')), pair)
      .to(output),
  (builder) =>
    builder
      .table(left, store('lefts'))
      .join(builder.table(right, store('rights')), pair)
      .to(output),
])('a join by key refuses topics of different widths (%#)', async (define) => {
  await expect(drive(define, { partitions: { left: 2, right: 3 } })).rejects.toMatchObject({
    code: 'NOT_COPARTITIONED',
  })
})

test('a record is kept for its last partner, and a tombstone does not age it', async () => {
  await using driver = await drive(joining('joinStream', { within: { before: '0s', after: '10ms' }, grace: '0s' }))
  await driver.at(left, 'a', 'A', 100)
  await driver.at(left, 'b', 'B', 110)
  await driver.at(left, 'c', null, 5000)
  await driver.at(right, 'a', 'a', 110)
  expect(driver.read(output)).toEqual(['A&a'])
})

test.each([
  (builder) =>
    builder
      .stream(left)
      .join(
        builder
          .stream(right)
          .selectKey((_, key) => key)
          .toTable(store('rights')),
        pair,
      )
      .to(output),
  (builder) =>
    builder
      .stream(left)
      .selectKey((_, key) => key)
      .join(builder.table(right, store('rights')), pair)
      .to(output),
  (builder) =>
    builder
      .stream(left)
      .selectKey((_, key) => key)
      .leftJoinStream('pairs', builder.stream(right), pair, { within: '1s', grace: '0s' })
      .to(output),
])('a backlog is joined as it would have been live, though one side is moved (%#)', async (define) => {
  await using driver = await drive(define)
  await driver.crash({ downFor: '1s' })
  for (const minute of [1, 2, 3]) {
    await driver.at(right, 'a', minute, minute * 60_000)
    await driver.at(left, 'a', minute, minute * 60_000 + 1)
  }
  await driver.advance('2s')
  expect(driver.read(output)).toEqual(['1&1', '2&2', '3&3'])
})

test('a global table serves every task from one copy, and its changes show at once', async () => {
  const names = store('names')
  await using driver = await drive(
    (builder) => builder.stream(left).joinGlobal(builder.globalTable(right, names), String, pair).to(output),
    { partitions: { left: 2, right: 5 } },
  )
  for (const key of 'abcd') await driver.at(right, key, key.toUpperCase())
  for (const value of 'abcd') await driver.at(left, null, value)
  await driver.at(right, 'a', null)
  await driver.at(left, null, 'a')
  expect([driver.read(output), driver.dropped()]).toEqual([['a&A', 'b&B', 'c&C', 'd&D'], { unmatched: 1 }])
  expect(await Array.fromAsync(driver.admin.export(names))).toHaveLength(3)
})

test('only a global table can be looked up', () => {
  const processor = { lookups: [store('names')], process() {} }
  expect(() => topology('job', (builder) => builder.stream(left).groupByKey().process('look', processor))).toThrow(
    'no globalTable()',
  )
})

test('a change reaches every value with that foreign key, however many, through a crash', async () => {
  const [orders, results] = [Array.from({ length: 700 }, (_, at) => `order-${at}`), store('results')]
  await using driver = await drive(
    (builder) =>
      builder
        .stream(left)
        .flatMap((keys) => keys.map((key) => ({ key, value: 'shop' })))
        .toTable(store('orders'))
        .joinByForeignKey(results, builder.table(right, store('shops')), String, (_, shop) => shop)
        .to(output),
    { partitions: { left: 2, right: 3 } },
  )
  await driver.at(left, null, orders)
  await driver.crash({ at: 'before-kafka' })
  await driver.at(right, 'shop', 'open')
  expect(driver.results().sort()).toEqual(orders.map((key) => [key, 'open']).sort())
  await driver.at(right, 'shop', null)
  expect(await Array.fromAsync(driver.admin.export(results))).toEqual([])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
})

test('a table can be joined with itself by a foreign key', async () => {
  await using driver = await drive(
    (builder) => {
      const parts = builder.table(left, store('parts'))
      parts
        .joinByForeignKey(
          store('within'),
          parts,
          ({ parent }) => parent,
          (_, { name }) => name,
        )
        .to(output)
    },
    { partitions: 3 },
  )
  await driver.at(left, 'wheel', { parent: 'bike' })
  for (const name of ['Roadster', 'Tourer']) await driver.at(left, 'bike', { name })
  expect(driver.results()).toEqual([
    ['wheel', 'Roadster'],
    ['wheel', 'Tourer'],
  ])
})
