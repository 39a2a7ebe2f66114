import { expect, test } from 'vitest'
import { json, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const output = topic('output', { value: json() })

function job(options, then = (event) => event) {
  return topology('job', (builder) =>
    builder.stream(input).groupByKey().deduplicate('seen', options).mapValues(then).to(output),
  )
}

test('an id passes once within its key, across a crash', async () => {
  await using driver = await testDriver(job({ id: (event) => event.id }))
  await driver.send(input, { id: 1, n: 'first' }, { key: 'a' })
  await driver.crash()
  await driver.send(input, { id: '1', n: 'again' }, { key: 'a' })
  await driver.send(input, { id: 1, n: 'other key' }, { key: 'b' })
  expect(driver.read(output).map(({ n }) => n)).toEqual(['first', 'other key'])
  expect(driver.dropped()).toEqual({ duplicate: 1 })
})

test('with no id, the key is the id, and it is forgotten after the retention', async () => {
  await using driver = await testDriver(job({ retention: '1h' }))
  for (const n of [1, 2, 3]) {
    await driver.send(input, n, { key: 'a' })
    await driver.advance('40m')
  }
  expect(driver.read(output)).toEqual([1, 3])
})

test('a record that fails later leaves no mark, so its redrive passes', async () => {
  let broken = true
  const fragile = (event) => (broken ? event.missing.field : event)
  await using driver = await testDriver(job({ id: (event) => event.id }, fragile))
  await driver.send(input, { id: 1 }, { key: 'a' })
  broken = false
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual([{ id: 1 }])
})

test('events that lack their id are dead letters, not duplicates of each other', async () => {
  await using driver = await testDriver(job({ id: (event) => event.id }))
  for (const event of [{}, { id: null }]) await driver.send(input, event, { key: 'a' })
  expect(await driver.deadLetters()).toMatchObject([{ code: 'BAD_KEY' }, { code: 'BAD_KEY' }])
})
