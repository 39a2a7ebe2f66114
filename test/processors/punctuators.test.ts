import { type PeriodicPunctuator, type Topology, taskStore } from 'millrace'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { A, B, CRASH_POINTS, deadCodes, numbers, output, running } from './fixtures.ts'

const AT_ZERO = { now: 0, partitions: 1 }

/** Each value is the key's new deadline. 0 cancels it, and -1 fires now. */
const alarm = running({
  process({ value }, context) {
    if (value > 0) context.schedule('ring', { at: value })
    else if (value === 0) context.cancel('ring')
    else context.fire('ring')
  },
  punctuators: {
    keyed: { ring: { fire: (context, dueAt) => void context.forward([context.key, dueAt, context.now]) } },
  },
})

function ticking(when: Omit<PeriodicPunctuator, 'fire'>): Topology {
  const tick = { ...when, fire: (context, time) => void context.send(output, null, time) } as PeriodicPunctuator
  return running({ sinks: [output], process: () => {}, punctuators: { periodic: { tick } } })
}

test('a deadline fires once, on a silent topic, and never early', async () => {
  await using driver = await testDriver(alarm, AT_ZERO)
  await driver.send(numbers, 1000, A)
  await driver.advance('1s')
  expect(driver.read(output)).toEqual([])
  await driver.advance('1ms')
  expect(driver.read(output)).toEqual([['a', 1000, 1000]])
  await driver.advance('1d')
  expect(driver.read(output)).toEqual([])
})

test('a deadline can be moved either way, or cancelled', async () => {
  await using driver = await testDriver(alarm, AT_ZERO)
  for (const at of [100, 900]) await driver.send(numbers, at, A)
  for (const at of [800, 200]) await driver.send(numbers, at, B)
  for (const at of [300, 0]) await driver.send(numbers, at, { key: 'c' })
  await driver.advance('1s')
  expect(driver.read(output)).toEqual([
    ['b', 200, 200],
    ['a', 900, 900],
  ])
})

test('fire runs the punctuator at once and leaves its deadline alone', async () => {
  await using driver = await testDriver(alarm, AT_ZERO)
  for (const at of [100, -1]) await driver.send(numbers, at, A)
  await driver.advance('1s')
  expect(driver.read(output)).toEqual([
    ['a', 0, 0],
    ['a', 100, 100],
  ])
})

test.each(CRASH_POINTS)('a deadline fires once though set and fired during crashes %s', async (at) => {
  await using driver = await testDriver(alarm, AT_ZERO)
  await driver.crash({ at })
  await driver.send(numbers, 500, A)
  await driver.crash({ at })
  await driver.advance('1m')
  expect(driver.read(output)).toEqual([['a', 500, 500]])
})

test('thousands of deadlines that passed during an outage all fire, in order', async () => {
  await using driver = await testDriver(alarm, AT_ZERO)
  const times = Array.from({ length: 3000 }, (_, at) => 10_000 + at)
  await driver.crash({ downFor: '1s' })
  for (const time of times.toReversed()) await driver.send(numbers, time, { key: `k${time}` })
  await driver.advance('2s')
  await driver.crash({ downFor: '1m' })
  await driver.advance('2m')
  expect(driver.read(output)).toEqual(times.map((time) => [`k${time}`, time, 62_000]))
})

test('a punctuator that throws is dead-lettered and not tried again', async () => {
  const app = running({
    process: (_, context) => void context.schedule('ring', '1s'),
    punctuators: { keyed: { ring: { fire: () => void JSON.parse('{') } } },
  })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, A)
  await driver.advance('1h')
  await driver.crash()
  expect(await driver.deadLetters()).toMatchObject([{ origin: { step: 'mine', punctuator: 'ring' } }])
})

test.each([{ at: Number.NaN }, { at: new Date(0) }, '5 minutes', 5000, undefined])(
  'the deadline %j is refused, naming the punctuator',
  async (when) => {
    const app = running({
      process: (_, context) => void context.schedule('ring', when as never),
      punctuators: { keyed: { ring: { fire: () => {} } } },
    })
    await using driver = await testDriver(app)
    await driver.send(numbers, 1, A)
    expect(await driver.deadLetters()).toMatchObject([
      { code: 'BAD_DEADLINE', error: expect.stringContaining('"ring"') },
    ])
  },
)

test('a punctuator that fires itself for ever is cut short', async () => {
  const app = running({
    process: (_, context) => void context.fire('ring'),
    punctuators: { keyed: { ring: { fire: (context) => void context.fire('ring') } } },
  })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, A)
  expect(await deadCodes(driver)).toEqual(['FAN_OUT_TOO_LARGE'])
})

test('a wall-clock punctuator fires once for each task', async () => {
  await using driver = await testDriver(ticking({ every: '1s' }), { now: 0, partitions: 2 })
  await driver.advance('2500ms')
  expect(driver.read(output)).toEqual([1000, 1000, 2000, 2000])
})

test('restarts do not put a wall-clock punctuator off, and missed times fire once', async () => {
  await using driver = await testDriver(ticking({ every: '1s' }), AT_ZERO)
  await driver.advance('900ms')
  await driver.crash()
  await driver.advance('600ms')
  await driver.crash({ downFor: '5s' })
  await driver.advance('6s')
  expect(driver.read(output)).toEqual([1000, 6500, 7000])
})

test('a stream-time punctuator follows the highest timestamp, and ignores the wall clock', async () => {
  await using driver = await testDriver(ticking({ every: '10s', time: 'stream' }), AT_ZERO)
  await driver.advance('1h')
  for (const timestamp of [1000, 9999, 10_000, 500, 45_000, 49_000, 50_000]) {
    await driver.send(numbers, 1, { ...A, timestamp })
    await driver.crash()
  }
  expect(driver.read(output)).toEqual([1000, 10_000, 45_000, 50_000])
})

test('a cron punctuator keeps local time when the clocks change', async () => {
  const app = ticking({ cron: '0 9 * * *', timeZone: 'Europe/Berlin' })
  await using driver = await testDriver(app, { now: new Date('2030-03-30T00:00Z'), partitions: 1 })
  await driver.advance('2d')
  expect(driver.read(output)).toEqual([Date.parse('2030-03-30T08:00Z'), Date.parse('2030-03-31T07:00Z')])
})

test('a periodic punctuator keeps state in a task store', async () => {
  const count = taskStore<number>('count')
  const tick: PeriodicPunctuator = {
    every: '1m',
    fire(context) {
      context.send(output, null, context.state(count).get() ?? 0)
      context.state(count).delete()
    },
  }
  const app = running({
    stores: [count],
    sinks: [output],
    process: (_, context) => void context.state(count).set((context.state(count).get() ?? 0) + 1),
    punctuators: { periodic: { tick } },
  })
  await using driver = await testDriver(app, AT_ZERO)
  for (const key of [A, B]) await driver.send(numbers, 1, key)
  await driver.crash()
  await driver.advance('150s')
  expect(driver.read(output)).toEqual([2, 0])
})
