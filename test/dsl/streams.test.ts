import { header, json, store, topic } from 'millrace'
import { expect, test } from 'vitest'
import { drive, late, left, output, right } from './fixtures.ts'

test('a changed key reaches its own task before state, through a topic named for the step', async () => {
  await using driver = await drive(
    (builder) =>
      builder
        .stream([left, right])
        .selectKey(({ shop }) => shop)
        .groupByKey()
        .count(store('sales'))
        .to(output),
    { partitions: { left: 3, right: 5 } },
  )
  for (const [at, key] of [...'abcdef'].entries()) await driver.at(at % 2 ? left : right, key, { shop: 7 })
  expect(driver.results()).toEqual([1, 2, 3, 4, 5, 6].map((count) => ['7', count]))
  expect((await driver.admin.status()).tasks.map(({ stage }) => stage)).toContain('sales-by-key')
})

test('a changed key meets a table whose keys are not text', async () => {
  const key = { encode: (text) => Uint8Array.of(0, Number(text)), decode: (bytes) => String(bytes[1]) }
  const names = topic('names', { key, value: json() })
  await using driver = await drive(
    (builder) =>
      builder
        .stream(left)
        .selectKey(Number)
        .join(builder.table(names, store('names')), (_, name) => name)
        .to(output),
    { partitions: 4 },
  )
  for (const id of [1, 2, 3, 4]) await driver.at(names, String(id), `name ${id}`)
  for (const id of [1, 2, 3, 4]) await driver.at(left, null, id)
  expect(driver.read(output)).toEqual(['name 1', 'name 2', 'name 3', 'name 4'])
})

test('callbacks see timestamps and headers, and map can replace them', async () => {
  await using driver = await drive((builder) =>
    builder
      .stream(left)
      .map((value, _, { timestamp, headers }) => ({
        key: header(headers, 'tenant'),
        value,
        timestamp: timestamp + 1,
        headers: [],
      }))
      .to(output),
  )
  await driver.send(left, null, {
    timestamp: 5,
    headers: [
      ['tenant', 'old'],
      ['tenant', 'Hà'],
    ],
  })
  expect(driver.readRecords(output)).toMatchObject([{ key: 'Hà', value: null, timestamp: 6, headers: [] }])
})

test.each([
  ['BAD_RECORD', () => ['key', 'value']],
  ['BAD_KEY', () => ({ value: 1 })],
  ['BAD_TIMESTAMP', () => ({ key: 'a', value: 1, timestamp: new Date() })],
  ['BAD_HEADERS', () => ({ key: 'a', value: 1, headers: { name: 'value' } })],
  ['NULL_KEY', () => ({ key: null, value: 1 })],
])('a record that map gets wrong is dead-lettered as %s', async (code, map) => {
  await using driver = await drive((builder) => builder.stream(left).map(map).groupByKey().count(store('counts')))
  await driver.at(left, 'a', 1)
  expect(await driver.deadLetters()).toMatchObject([{ code }])
})

test('route takes a topic or its name, and dead-letters any other', async () => {
  await using driver = await drive((builder) => builder.stream(left).route([output, late], (value) => value ?? late))
  for (const value of ['output', null, 'other']) await driver.at(left, 'a', value)
  expect([driver.read(output), driver.read(late)]).toEqual([['output'], [null]])
  expect(await driver.deadLetters()).toMatchObject([{ code: 'UNKNOWN_TOPIC' }])
})
