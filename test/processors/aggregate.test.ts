import { expect, test } from 'vitest'
import { json, ledgerStore, mapStore, store, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const output = topic('output', { value: json() })
const totals = store('totals')
const add = (total, value) => (value === 'reset' ? null : value === 'forget' ? undefined : total + value)

test('every update is passed on, and null deletes the key', async () => {
  const job = topology('job', (builder) =>
    builder
      .stream(input)
      .groupByKey()
      .aggregate(totals, () => 0, add)
      .toStream()
      .to(output),
  )
  await using driver = await testDriver(job)
  for (const value of [1, 2, 'forget', 'reset']) await driver.send(input, value, { key: 'a' })
  expect(await driver.admin.get(totals, 'a')).toBeUndefined()
  await driver.send(input, 5, { key: 'a' })
  expect(driver.read(output)).toEqual([1, 3, 5])
  expect(await driver.deadLetters()).toMatchObject([{ code: 'NO_AGGREGATE', step: 'totals' }])
})

test('a table that nothing reads drops nothing', async () => {
  await using driver = await testDriver(
    topology('job', (builder) =>
      builder
        .stream(input)
        .groupByKey()
        .aggregate(totals, () => 0, add),
    ),
  )
  await driver.send(input, 4, { key: 'a' })
  expect(await driver.admin.get(totals, 'a')).toBe(4)
  expect(driver.dropped()).toEqual({})
})

test('only a value store can hold an aggregate', () => {
  const define = (builder) =>
    builder
      .stream(input)
      .groupByKey()
      .aggregate(mapStore('many'), () => 0, add)
  expect(() => topology('job', define)).toThrow('must come from store()')
})

test('map and ledger stores can be read from outside', async () => {
  const [lines, seen] = [mapStore('lines'), ledgerStore('seen')]
  const keeping = {
    stores: [lines, seen],
    load: ({ value }) => [{ store: lines, subKeys: value }],
    process({ value }, context) {
      for (const name of value) context.entries(lines).at(name).set(name.length)
      context.ledger(seen).put(value[0], value.length)
    },
  }
  await using driver = await testDriver(
    topology('job', (builder) => builder.stream(input).groupByKey().process('keep', keeping)),
  )
  const names = Array.from({ length: 1000 }, (_, at) => `n${at}`)
  await driver.send(input, names, { key: 'a' })
  expect(await Array.fromAsync(driver.admin.entries(lines, 'a'))).toEqual(
    names.toSorted().map((name) => [name, name.length]),
  )
  expect([await driver.admin.find(seen, 'a', 'n0'), await driver.admin.find(seen, 'b', 'n0')]).toEqual([
    1000,
    undefined,
  ])
})
