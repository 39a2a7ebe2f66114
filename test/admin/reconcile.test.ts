import { expect, test } from 'vitest'
import { json, mapStore, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const output = topic('output', { value: json() })

const job = topology('job', (builder) =>
  builder
    .stream(input)
    .filter((ids) => ids.length < 5, 'long')
    .flatMapValues((ids) => ids)
    .groupBy('by-kind', (id) => id[0])
    .batch('threes', { maxWait: '30d', maxSize: 3, id: String })
    .to(output),
)

const brief = ({ steps }) =>
  Object.fromEntries(steps.map((s) => [s.step, [s.in, s.passed, s.dropped, s.deadLettered, s.waiting]]))

test('each step accounts for what it took in', async () => {
  await using driver = await testDriver(job)
  for (const ids of [['a1', 'a2'], ['a2', 'a3', 'a4'], [], ['b1', null], [1, 2, 3, 4, 5]]) await driver.send(input, ids)
  await driver.sendBytes(input, '{')
  const result = await driver.admin.reconcile()
  expect(brief(result)).toEqual({
    input: [6, 5, {}, { NOT_JSON: 1 }, 0],
    'filter#1': [5, 4, { long: 1 }, {}, 0],
    'flatMapValues#1': [4, 3, { empty: 1 }, {}, 0],
    'by-kind#key': [6, 5, {}, { THREW: 1 }, 0],
    'by-kind#write': [5, 5, {}, {}, 0],
    'by-kind': [5, 5, {}, {}, 0],
    threes: [5, 3, { duplicate: 1 }, {}, 1],
    'to#1': [1, 1, {}, {}, 0],
  })
  expect(result.imbalances).toEqual([])
})

test('a range is widened to minutes, and to hours after a week', async () => {
  await using driver = await testDriver(job, { now: Date.UTC(2030, 0, 1, 10) })
  for (const id of ['a1', 'a2', 'a3', 'b1']) {
    await driver.send(input, [id])
    await driver.advance('25m')
  }
  const range = { from: '2030-01-01T10:25:30Z', to: '2030-01-01T10:50:01Z' }
  const recent = await driver.admin.reconcile(range)
  expect(recent).toMatchObject({ from: Date.UTC(2030, 0, 1, 10, 25), to: Date.UTC(2030, 0, 1, 10, 51), imbalances: [] })
  expect(brief(recent).threes).toEqual([2, 3, {}, {}, -1])
  await driver.advance('8d')
  expect(brief(await driver.admin.reconcile(range)).threes).toEqual([3, 3, {}, {}, 0])
  await expect(driver.admin.reconcile({ from: '2029-01-01' })).rejects.toThrow('are kept since')
  await expect(driver.admin.reconcile({ from: range.to, to: range.from })).rejects.toThrow('must be after')
})

test.each([
  ['forgets a record', 'Step "keep" took in 1 records, and accounts for 0.', () => {}],
  [
    'says that it keeps one',
    'The counts say 1 records waiting in step "keep", and MySQL holds 0.',
    (context) => context.count('waiting', 1),
  ],
])('a processor that %s is an imbalance', async (_, imbalance, act) => {
  const kept = mapStore('kept')
  const careless = { stores: [kept], waiting: { store: kept }, process: (_, context) => act(context) }
  await using driver = await testDriver(
    topology('job', (builder) => builder.stream(input).groupByKey().process('keep', careless)),
  )
  await driver.send(input, 1, { key: 'a' })
  expect((await driver.admin.reconcile()).imbalances).toEqual([imbalance])
})
