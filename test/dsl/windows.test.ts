import { dependency, hopping, session, topology, tumbling, windowStore } from 'millrace'
import { expect, test } from 'vitest'
import { partitionOf } from '../../core/partitioner.ts'
import { readAdminHost } from '../../runtime/admin/admin-host.ts'
import { repartition } from '../../runtime/admin/repartition/repartition.ts'
import { renameState } from '../../runtime/admin/reshape-state.ts'
import { input, scene, output as written } from '../runtime/scene.ts'
import { drive, late, left, output } from './fixtures.ts'

const MINUTE = 60_000
const counts = windowStore('counts')
const counting =
  (options = {}, windows = tumbling('1m'), state = counts) =>
  (builder) =>
    builder
      .stream(left)
      .groupByKey()
      .window(windows, { grace: '0s', ...options })
      .count(state)
      .final()
      .mapValues(({ value }) => value)
      .to(output)

test('without idle a quiet topic closes no window', async () => {
  await using driver = await drive(counting())
  await driver.at(left, 'a', 1)
  await driver.advance('1d')
  expect(driver.results()).toEqual([])
})

test('with idle, event time runs on from the last record, however old that is', async () => {
  await using driver = await drive(counting({ idle: '5s', grace: '10s' }))
  await driver.at(left, 'a', 1, 20_000)
  await driver.advance('49999ms')
  await driver.crash()
  expect(driver.results()).toEqual([])
  await driver.advance('1ms')
  expect(driver.results()).toEqual([['a', 1]])
})

test('an outage is not taken for a quiet topic', async () => {
  await using driver = await drive(counting({ idle: '5s' }))
  await driver.at(left, 'a', 1)
  await driver.crash({ downFor: '1h' })
  await driver.at(left, 'a', 1)
  await driver.advance('2h')
  expect([driver.results(), driver.dropped()]).toEqual([[['a', 2]], {}])
})

test('after a change of key, a backlog that one partition reads first makes no record of another late', async () => {
  await using driver = await drive(
    (builder) =>
      builder
        .stream(left)
        .selectKey(String)
        .groupByKey()
        .window(tumbling('1m'), { grace: '0s' })
        .count(counts)
        .final()
        .mapValues(({ value }) => value)
        .to(output),
    { partitions: 3 },
  )
  const send = (partition, minute) => driver.send(left, 'shop', { partition, timestamp: minute * MINUTE })
  await driver.crash({ downFor: '1s' })
  for (const partition of [0, 1, 2]) for (const minute of [0, 1, 2]) await send(partition, minute)
  await driver.advance('1s')
  expect([driver.read(output), driver.dropped()]).toEqual([[3, 3], {}])
  await send(0, 3)
  await send(1, 2)
  expect([driver.read(output), driver.dropped()]).toEqual([[3], { late: 1 }])
})

test('a closed window stays closed through a restart, and what comes late is counted', async () => {
  await using driver = await drive(counting())
  await driver.at(left, 'a', 1, 0)
  await driver.at(left, 'b', 1, MINUTE)
  await driver.crash()
  await driver.at(left, 'a', 1, 1)
  expect([driver.results(), driver.dropped()]).toEqual([[['a', 1]], { late: 1 }])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
})

test('a late record is routed once for each window that it missed', async () => {
  await using driver = await drive(counting({ late: (records) => records.to(late) }, hopping('3m', '1m')))
  await driver.at(left, 'b', 1, 7 * MINUTE)
  await driver.at(left, 'a', 'tardy', 5 * MINUTE)
  expect(driver.read(late)).toEqual(
    [3, 4].map((at) => ({ start: at * MINUTE, end: (at + 3) * MINUTE, value: 'tardy' })),
  )
})

test.each([
  ['a year', 525_600, [{ code: 'BAD_TIMESTAMP' }]],
  ['half an hour', 30, []],
])("a record stamped %s ahead closes no other key's window", async (_, minutes, letters) => {
  await using driver = await drive(counting())
  await driver.at(left, 'a', 1)
  await driver.at(left, 'wrong', 1, driver.now + minutes * MINUTE)
  await driver.at(left, 'a', 1)
  await driver.advance('1m')
  await driver.at(left, 'b', 1)
  expect([driver.results(), await driver.deadLetters()]).toMatchObject([[['a', 2]], letters])
})

test('nor does one that is read in a backlog', async () => {
  await using driver = await drive(counting())
  const since = driver.now - 10 * MINUTE
  await driver.at(left, 'wrong', 1, driver.now + 30 * MINUTE)
  for (const minute of [0, 1]) await driver.at(left, 'a', 1, since + minute * MINUTE)
  expect([driver.results(), driver.dropped()]).toEqual([[['a', 1]], {}])
})

test('a record whose window closed while it was parked stays a dead letter', async () => {
  await using driver = await drive((builder) =>
    builder.stream(left, { onError: 'hold-key' }).groupByKey().window(tumbling('1m'), { grace: '0s' }).count(counts),
  )
  await driver.sendBytes(left, 'not JSON', { key: 'a' })
  await driver.at(left, 'a', 1, 0)
  await driver.at(left, 'b', 1, MINUTE)
  await driver.admin.discard({ code: 'NOT_JSON' })
  await driver.at(left, 'a', 1, MINUTE)
  expect(await driver.deadLetters()).toMatchObject([{ code: 'WINDOW_CLOSED' }])
  expect(await Array.fromAsync(driver.admin.windows(counts, { key: 'a' }))).toMatchObject([{ start: MINUTE }])
})

test('a step is not renamed away from its internal topic', async () => {
  const job = topology('job', (builder) =>
    builder.stream(input).selectKey(String).groupByKey().window(tumbling('1m'), { grace: '0s' }).count(counts),
  )
  const host = await readAdminHost((await scene(job)).world.servers)
  await expect(renameState(host, 'counts', 'other', { dryRun: true })).rejects.toThrow('An internal topic')
})

test('a record that fails does not move event time', async () => {
  await using driver = await drive((builder) =>
    builder
      .stream(left)
      .groupByKey()
      .window(tumbling('1m'), { grace: '0s' })
      .aggregate(
        counts,
        () => 0,
        (sum, { n }) => sum + n.length,
      )
      .toStream()
      .to(output),
  )
  await driver.at(left, 'a', {}, 9 * MINUTE)
  await driver.at(left, 'a', { n: 'x' }, 0)
  expect(driver.read(output)).toEqual([{ start: 0, end: MINUTE, value: 1 }])
})

test('a final result that a later step refuses is a dead letter, and later windows go on', async () => {
  let mended = false
  await using driver = await drive((builder) =>
    builder
      .stream(left)
      .groupByKey()
      .window(session('1s'), { grace: '0s' })
      .count(counts)
      .final()
      .mapValues(({ start }) => (start === 0 && !mended ? start.no.field : start))
      .to(output),
  )
  for (const time of [0, 5000, 10_000]) await driver.at(left, 'a', 1, time)
  mended = true
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual([5000, 0])
})

test('closed windows can be queried for their retention, and are then removed', async () => {
  const kept = windowStore('kept', { retention: '2m' })
  await using driver = await drive(counting({}, tumbling('1m'), kept), { partitions: 1 })
  const query = async (range) =>
    (await Array.fromAsync(driver.admin.windows(kept, range))).map(({ key, start, closed }) => [
      key,
      start / MINUTE,
      closed,
    ])
  for (const minute of [0, 1, 2, 3]) await driver.at(left, 'a', 1, minute * MINUTE)
  expect(await query({ key: 'a' })).toEqual([
    ['a', 1, true],
    ['a', 2, true],
    ['a', 3, false],
  ])
  expect(await query({ from: new Date(2 * MINUTE), to: new Date(2 * MINUTE) })).toEqual([['a', 2, true]])
  await driver.at(left, 'b', 1, 6 * MINUTE)
  expect(await query({})).toEqual([['b', 6, false]])
  expect(await Array.fromAsync(driver.admin.export('kept.closed'))).toEqual([])
})

test('one record can close any number of windows, in order and through a crash', async () => {
  const keys = Array.from({ length: 20_000 }, (_, at) => String(at).padStart(5, '0'))
  await using driver = await drive((builder) =>
    builder
      .stream(left)
      .flatMap((some) => some.map((key) => ({ key, value: 1 })))
      .groupByKey()
      .window(tumbling('1m'), { grace: '0s' })
      .count(counts)
      .final()
      .to(output),
  )
  await driver.at(left, null, keys.toReversed(), 0)
  await driver.crash({ at: 'after-kafka', skip: 1 })
  await driver.at(left, null, ['next'], MINUTE)
  expect(driver.results().map(([key]) => key)).toEqual(keys)
})

test.each([
  ['grace is missing', () => counting({ grace: undefined })],
  ['advance is', () => counting({}, hopping('1m', '2m'))],
  ['advance is', () => counting({}, hopping('1d', '1s'))],
  ['must come from tumbling()', () => counting({}, '1m')],
  ['must come from windowStore()', () => counting({}, tumbling('1m'), 'counts')],
])('a window is refused with "%s"', (message, define) => {
  expect(() => topology('job', define())).toThrow(message)
})

test('closed windows stay closed through a rename and more partitions', async () => {
  const job = (name) =>
    topology('job', (builder) =>
      builder
        .stream(input)
        .groupByKey()
        .window(tumbling('1m'), { grace: '0s' })
        .count(windowStore(name))
        .final()
        .mapValues(({ value }) => value)
        .to(written),
    )
  const stage = await scene(job('old'))
  const { world } = stage
  const send = (minute, partitions) =>
    world.send('input', partitionOf('java', 'd', partitions), '1', 'd', minute * MINUTE)
  for (const minute of [0, 1, 1]) send(minute, 1)
  await stage.settle()
  await stage.stop()
  await renameState(await readAdminHost(world.servers), 'old', 'new', {})
  world.cluster.addPartitions('input', 2)
  await repartition(await readAdminHost(world.servers), { to: 2, partitioner: 'java' })
  await stage.start(job('new'))
  for (const minute of [0, 1, 2]) send(minute, 2)
  await stage.settle()
  expect(stage.outputs()).toEqual([1, 3])
})

test.each([
  ['an internal topic', (stream) => stream.groupBy('by-key', (_, key) => key)],
  ['a call', (stream) => stream.mapAsync('call', async (value) => value, { via: dependency('remote') }).groupByKey()],
])(
  'a redriven record that misses its window beyond %s is a dead letter again, and others keep their headers',
  async (_, onward) => {
    let broken = true
    const check = (value) => (broken && value === 'bad' ? JSON.parse('{') : true)
    await using driver = await drive((builder) =>
      onward(builder.stream(left).filter(check))
        .window(tumbling('1m'), { grace: '0s' })
        .count(counts)
        .toStream()
        .to(output),
    )
    await driver.at(left, 'a', 'bad', 0)
    await driver.at(left, 'a', 'good', 2 * MINUTE)
    await driver.at(left, 'a', 'bad', 2 * MINUTE)
    broken = false
    await driver.admin.redrive({})
    expect(await driver.deadLetters()).toMatchObject([{ code: 'WINDOW_CLOSED' }])
    expect(driver.readRecords(output)).toMatchObject([1, 2].map((value) => ({ value: { value }, headers: [] })))
  },
)
