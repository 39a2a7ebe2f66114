import { expect, test } from 'vitest'
import { attribution, events, revenue } from '../../examples/attribution/attribution.ts'
import { dependency, store, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'
import { A, B, input, ONE_TASK, output, Remote, waitingIn } from './remote.ts'

const leads = store('leads')

/** Text leads, and an object follows. Each follower comes out with the leads of its key that it saw. */
async function lanes(options, source = {}) {
  const remote = new Remote()
  remote.behave = remote.hold
  const via = dependency('remote', { timeout: '1h' })
  const job = topology('job', (builder) => {
    const { lead, follow } = builder
      .stream(input, source)
      .groupByKey()
      .split({ lead: (value) => typeof value === 'string', follow: () => true })
    const table = lead.mapAsync('call', remote.call, { via }).aggregate(
      leads,
      () => '',
      (all, next) => all + next,
    )
    follow
      .after('wait', table, { maxWait: '10m', ...options })
      .leftJoin(table, ({ n }, seen = '') => `${n}:${seen}`)
      .to(output)
  })
  return { remote, driver: await testDriver(job, ONE_TASK) }
}

test('a follower waits for every earlier leader of its partition, and for no later one', async () => {
  const { remote, driver } = await lanes()
  await driver.send(input, { n: 0 }, A)
  await driver.send(input, 'x', A)
  await driver.send(input, 'y', B)
  await driver.send(input, { n: 1 }, A)
  await driver.send(input, 'z', A)
  await driver.crash()
  await remote.answer(driver, 'x')
  expect(driver.read(output)).toEqual(['0:'])
  expect(await waitingIn(driver, 'wait')).toBe(1)
  await remote.answer(driver, 'y')
  expect(driver.read(output)).toEqual(['1:x'])
})

test('a gap in records covers that many later records', async () => {
  const { remote, driver } = await lanes({ gap: { records: 2 } })
  await driver.send(input, { n: 1 }, A)
  for (const value of ['x', 'y', 'z']) await driver.send(input, value, A)
  await remote.answer(driver, 'x')
  await driver.advance('1m')
  expect(driver.read(output)).toEqual([])
  await remote.answer(driver, 'y')
  expect(driver.read(output)).toEqual(['1:xy'])
})

test('a gap in event time covers a leader that comes late', async () => {
  const { remote, driver } = await lanes({ gap: '5s' })
  await driver.send(input, { n: 1 }, { ...A, timestamp: 10_000 })
  await driver.send(input, 'x', { ...A, timestamp: 9000 })
  await remote.answer(driver, 'x')
  await driver.send(input, 'y', { ...B, timestamp: 15_000 })
  await remote.answer(driver, 'y')
  expect(driver.read(output)).toEqual([])
  await driver.send(input, 'z', { ...B, timestamp: 15_001 })
  expect(driver.read(output)).toEqual(['1:x'])
})

test.each([
  ['5s', '4999ms'],
  [{ records: 100 }, '999ms'],
])('the gap %o closes on a quiet partition, and no sooner', async (gap, almost) => {
  const { driver } = await lanes({ gap })
  await driver.send(input, { n: 1 }, A)
  await driver.advance(almost)
  await driver.send(input, { n: 2 }, A)
  await driver.advance(almost)
  expect(driver.read(output)).toEqual([])
  await driver.advance('2ms')
  expect(driver.read(output)).toEqual(['1:', '2:'])
})

test('a timeout survives a crash, and by default makes a dead letter that waits again when redriven', async () => {
  const { remote, driver } = await lanes()
  await driver.send(input, 'x', A)
  await driver.send(input, { n: 1 }, A)
  await driver.advance('6m')
  await driver.crash()
  await driver.advance('4m')
  expect(await driver.deadLetters()).toEqual([])
  await driver.advance('1ms')
  expect(await driver.deadLetters()).toMatchObject([{ step: 'wait', code: 'LEADER_TIMEOUT' }])
  await driver.admin.redrive({})
  await remote.answer(driver, 'x')
  expect(driver.read(output)).toEqual(['1:x'])
  expect(await waitingIn(driver, 'wait')).toBe(0)
})

test('onTimeout can release instead', async () => {
  const { driver } = await lanes({ onTimeout: 'release' })
  await driver.send(input, 'x', A)
  await driver.send(input, { n: 1 }, A)
  await driver.advance('11m')
  expect(driver.read(output)).toEqual(['1:'])
})

test.each([
  ['down', (driver) => driver.crash({ downFor: '1h' })],
  ['shed', (driver) => driver.admin.shed('normal', { for: '1h' })],
])('time spent %s does not make a follower pass a leader that then answers', async (_, pause) => {
  const { remote, driver } = await lanes({ onTimeout: 'release' })
  await driver.send(input, 'x', A)
  await driver.send(input, { n: 1 }, A)
  await pause(driver)
  await driver.advance('3605s')
  await remote.answer(driver, 'x')
  expect(driver.read(output)).toEqual(['1:x'])
})

test.each([[Number.NaN], ['noon'], [-1], [Date.UTC(2031, 0)]])(
  'the event time %o is a dead letter and closes no gap',
  async (at) => {
    const { driver } = await lanes({ gap: '5s' }, { timestamp: ({ n }) => (n === 1 ? 1000 : at) })
    await driver.send(input, { n: 1 }, A)
    await driver.send(input, { n: 2 }, A)
    expect(await driver.deadLetters()).toMatchObject([{ code: 'BAD_TIMESTAMP' }])
    expect(driver.read(output)).toEqual([])
  },
)

test('a leader must be a branch of the same input, and a join needs a table', () => {
  const define = (attach) => () => topology('job', (builder) => attach(builder.stream(input).groupByKey()).to(output))
  const elsewhere = (stream) => stream.groupBy('other', () => 'k').after('wait', stream, { maxWait: '1m' })
  expect(define(elsewhere)).toThrow('which another task runs')
  expect(define((stream) => stream.after('wait', {}, { maxWait: '1m' }))).toThrow('takes a stream or table')
  expect(define((stream) => stream.after('wait', stream, { gap: '1m', maxWait: '1m' }))).toThrow('maxWait is')
  expect(define((stream) => stream.leftJoin(stream, () => 1))).toThrow('takes a table')
})

test('the attribution example credits the last click before the install, though it came late and slowly', async () => {
  const remote = new Remote()
  remote.behave = remote.hold
  await using driver = await testDriver(
    attribution((link) => remote.call(link, {})),
    ONE_TASK,
  )
  const at = driver.now
  await driver.send(events, { id: '1', at, type: 'click', link: 'winter' }, A)
  await driver.send(events, { id: '3', at: at + 2, type: 'install' }, A)
  await driver.send(events, { id: '2', at: at + 1, type: 'click', link: 'spring' }, A)
  await driver.send(events, { id: '4', at: at + 3, type: 'click', link: 'summer' }, A)
  for (const key of ['a', 'b', 'b'])
    await driver.send(events, { id: '5', at: at + 4, type: 'purchase', cents: 9 }, { key })
  for (const link of ['winter', 'spring', 'summer']) await remote.answer(driver, link)
  await driver.advance('6s')
  expect(driver.read(revenue).map(({ campaign }) => campaign)).toEqual(['spring', 'organic'])
})

test('one record from a fast clock neither closes a gap nor holds one open', async () => {
  const { remote, driver } = await lanes({ gap: '5s' })
  remote.behave = (value) => value
  await driver.send(input, { n: 0 }, { ...B, timestamp: driver.now + 3_000_000 })
  await driver.send(input, { n: 1 }, A)
  await driver.send(input, 'late', A)
  expect(driver.read(output)).toEqual([])
  for (let second = 0; second < 6; second++) {
    await driver.advance('1s')
    await driver.send(input, 'busy', { key: 'c' })
  }
  expect(driver.read(output)).toEqual(['0:', '1:late'])
})

test('a follower does not time out for the time in which its task was stopped', async () => {
  const { remote, driver } = await lanes({ maxWait: '1m' }, { onError: 'stop' })
  await driver.send(input, 'x', A)
  await driver.send(input, { n: 1 }, A)
  await driver.sendBytes(input, 'not JSON', B)
  await driver.advance('5m')
  await driver.admin.discard({})
  await remote.answer(driver, 'x')
  expect(driver.read(output)).toEqual(['1:x'])
})

test('a purchase is credited to the install before it, though a later one is known by then', async () => {
  await using driver = await testDriver(
    attribution(async (link) => link),
    ONE_TASK,
  )
  const at = driver.now - 60_000
  await driver.send(events, { id: '1', at, type: 'click', link: 'first' }, A)
  await driver.send(events, { id: '2', at: at + 1, type: 'install' }, A)
  await driver.send(events, { id: '3', at: at + 2, type: 'purchase', cents: 9 }, A)
  await driver.send(events, { id: '4', at: at + 3, type: 'click', link: 'second' }, A)
  await driver.send(events, { id: '5', at: at + 4, type: 'install' }, A)
  await driver.send(events, { id: '6', at: at + 9000, type: 'click', link: 'third' }, B)
  await driver.advance('10s')
  expect(driver.read(revenue)).toMatchObject([{ campaign: 'first' }])
})
