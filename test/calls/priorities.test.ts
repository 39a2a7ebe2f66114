import { expect, test } from 'vitest'
import { dependency, json, topic, topology } from '../../index.ts'
import { advise } from '../../runtime/admin/advisor.ts'
import { testDriver } from '../../testing.ts'
import { ONE_TASK, output, Remote } from './remote.ts'

const [low, normal, critical] = ['low', 'normal', 'critical'].map((name) => topic(name, { value: json() }))
const streamsOf = (builder, look = () => {}) =>
  [low, normal, critical].map((each) => builder.stream(each, { priority: each.name }).peek(look))

const apart = (look) =>
  topology('job', (builder) => {
    for (const stream of streamsOf(builder, look)) stream.to(output)
  })
const merged = (look) =>
  topology('job', (builder) =>
    streamsOf(builder, look)
      .reduce((all, next) => all.merge(next))
      .to(output),
  )

function calling(remote) {
  const via = dependency('remote', { concurrency: 1, timeout: '1d' })
  return topology('job', (builder) => {
    for (const [at, stream] of streamsOf(builder).entries())
      stream.groupBy(`by-${at}`, String).mapAsync(`call-${at}`, remote.call, { via }).to(output)
  })
}

async function sendAll(driver) {
  for (const each of [low, normal, critical]) await driver.send(each, each.name)
}

test.each([
  ['apart', apart],
  ['merged', merged],
])('shedding pauses only lower sources, %s, outlasts a crash and loses nothing', async (_, job) => {
  await using driver = await testDriver(job(), ONE_TASK)
  await driver.admin.shed('low', { for: '1h' })
  await driver.crash()
  await sendAll(driver)
  await driver.admin.shed('normal', { for: '10m' })
  await sendAll(driver)
  expect(driver.read(output)).toEqual(['normal', 'critical', 'critical'])
  await driver.advance('59m')
  expect(driver.read(output)).toEqual(['normal'])
  await driver.advance('1m')
  expect(driver.read(output)).toEqual(['low', 'low'])
})

test.each([
  ['apart', apart],
  ['merged', merged],
])('a backlog is read in order of priority, %s', async (_, job) => {
  const seen = []
  await using driver = await testDriver(
    job((value) => void seen.push(value)),
    ONE_TASK,
  )
  await driver.admin.shed('normal', { for: '1h' })
  for (const each of [low, normal]) for (let count = 0; count < 200; count++) await driver.send(each, each.name)
  await driver.admin.endShedding()
  expect(seen).toEqual(['normal', 'low'].flatMap((name) => Array(200).fill(name)))
})

test('a free slot goes to the highest priority, past a groupBy too, and shed calls wait', async () => {
  const remote = new Remote()
  remote.behave = remote.hold
  await using driver = await testDriver(calling(remote), ONE_TASK)
  await driver.send(low, 'first')
  await sendAll(driver)
  await driver.admin.shed('low', { for: '1h' })
  for (const value of ['first', 'critical', 'normal']) await remote.answer(driver, value)
  expect(remote.values).toEqual(['first', 'critical', 'normal'])
  await driver.admin.endShedding()
  expect(remote.values.at(-1)).toBe('low')
})

test('critical sources cannot be shed', async () => {
  await using driver = await testDriver(apart())
  await expect(driver.admin.shed('critical', { for: '1h' })).rejects.toThrow("priority is 'critical'")
})

test.each([
  [999, 0, null],
  [6000, 100, null],
  [12_000, 100, 50],
  [12_000, 0, 10],
])('a backlog of %i at %i a second is advised %o', (backlog, perSecond, advised) => {
  expect(advise(backlog, perSecond, 60_000).advisedPerSecond).toBe(advised)
})
