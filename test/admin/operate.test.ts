import { expect, test } from 'vitest'
import { dependency, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'
import { A, calling, input, ONE_TASK, output, Remote } from '../calls/remote.ts'
import { amendments, batches, cancellation, drain, job, order, requests, START, send } from '../warehouse/fixtures.ts'

const states = async (driver, id, options) =>
  (await driver.admin.trace(id, options)).sightings.map(({ state }) => state)

test.each([{}, { key: 'WH-42' }])('trace follows an order from pending to amended, given %j', async (options) => {
  await using driver = await job()
  await send(driver, [order('A1'), order('A11'), cancellation('A2')])
  const [pending] = (await driver.admin.trace('A1', options)).sightings
  expect(pending).toMatchObject({ key: 'WH-42', state: 'pending', dueAt: START + 300_000 })
  expect([await states(driver, 'A2', options), await states(driver, 'A', options)]).toEqual([['cancelled'], []])
  const [{ batch_id }] = await drain(driver)
  expect((await driver.admin.trace('A1', options)).sightings).toMatchObject([
    { state: 'sent', batchId: batch_id, reason: 'idle' },
  ])
  await send(driver, [order('A1', 2), order('A1', -1), order('A11', -1)])
  expect(await driver.admin.trace('A1', options)).toMatchObject({
    sightings: [{ state: 'amended', value: order('A1', 2) }],
    deadLetters: [{ id: 1, code: 'INVALID_VALUE' }],
  })
})

test('a batch is sent again as it first was, whatever has been amended or repeated since', async () => {
  await using driver = await job()
  await send(driver, [order('A1'), order('A2', 2), order('A1', 3)])
  const [first] = await drain(driver)
  await send(driver, [order('A1', 4), order('A1', 5), cancellation('A2')])
  await driver.advance('1s')
  await send(driver, [order('A1', 5)])
  expect(driver.read(amendments)).toHaveLength(3)
  await driver.admin.resend('transfers', 'WH-42', first.batch_id, { dryRun: true })
  await driver.crash({ at: 'before-kafka' })
  await driver.admin.resend('transfers', 'WH-42', first.batch_id)
  expect(driver.read(batches)).toEqual([first])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
  await expect(driver.admin.resend('transfers', 'WH-7', first.batch_id)).rejects.toMatchObject({
    code: 'NO_SUCH_BATCH',
  })
})

test('open batches are listed oldest first, across tasks', async () => {
  await using driver = await job()
  for (const location_id of ['c', 'a', 'd', 'b']) {
    await send(driver, [order('A1', 1, { location_id })])
    await driver.advance('1s')
  }
  expect((await driver.admin.openBatches({ limit: 3 })).map(({ key }) => key)).toEqual(['c', 'a', 'd'])
})

test('a ledger is exported with the newest entry of each id, and none that has expired', async () => {
  await using driver = await job({ WAREHOUSE_RETENTION: '1d' })
  await send(driver, [order('old')])
  await driver.advance('25h')
  await send(driver, [order('A1'), order('A2'), order('A1', 7, { version: 2 })])
  const items = await Array.fromAsync(driver.admin.export('transfers-items'))
  expect(items.map(({ id, version, value }) => [id, version, value[2].items[0].quantity])).toEqual([
    ['A2', undefined, 1],
    ['A1', 2, 7],
  ])
})

test('an entry that is pending past its retention is exported once', async () => {
  await using driver = await job({ WAREHOUSE_RETENTION: '1d' })
  await send(driver, [order('A1'), order('A1', 2)])
  await driver.crash({ downFor: '3d' })
  await driver.advance('2d')
  expect(await Array.fromAsync(driver.admin.export('transfers-items'))).toMatchObject([{ id: 'A1' }])
})

test('a pause outlasts a crash and holds deadlines, but not a flush', async () => {
  await using driver = await job()
  await send(driver, [order('A1'), order('B1', 1, { location_id: 'WH-7' })])
  await driver.admin.pause({ reason: 'Stocktaking' })
  await driver.crash()
  await send(driver, [order('A2')])
  expect(await drain(driver)).toEqual([])
  const { tasks } = await driver.admin.status()
  expect(new Set(tasks.map(({ state, reason }) => `${state}: ${reason}`))).toEqual(new Set(['paused: Stocktaking']))
  expect(tasks.reduce((sum, { lag }) => sum + lag, 0)).toBe(1)
  await driver.admin.flush('transfers', 'WH-7')
  expect(driver.read(batches)).toMatchObject([{ order_ids: ['B1'] }])
  await expect(driver.admin.resume({ target: 'by-warehouse/0' })).rejects.toMatchObject({ code: 'PAUSED_WIDER' })
  await driver.admin.resume()
  expect((await drain(driver)).flatMap(({ order_ids }) => order_ids)).toEqual(['A1', 'A2'])
  expect((await driver.admin.history()).map(({ command }) => command)).toEqual(['resume', 'flush', 'pause'])
})

test('a change that is not confirmed is neither made nor recorded', async () => {
  await using driver = await job()
  await expect(driver.admin.pause({ confirm: () => false })).rejects.toMatchObject({ code: 'NOT_CONFIRMED' })
  await expect(driver.admin.pause({ target: 'by-warehouse/9' })).rejects.toThrow('There is no stage or task')
  await send(driver, [order('A1')])
  expect([(await drain(driver)).length, await driver.admin.history()]).toEqual([1, []])
})

test('skip passes over one record of a paused task, and is accounted for', async () => {
  await using driver = await job({}, { partitions: 1 })
  await driver.admin.pause({ target: requests.name })
  await send(driver, [order('A1'), order('A2')])
  await expect(driver.admin.skip({ partition: 0, to: 3 })).rejects.toThrow('which ends at 2')
  await driver.crash({ at: 'before-mysql' })
  await driver.admin.skip({ partition: 0, to: 'next' })
  await driver.admin.resume()
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A2'] }])
  expect(await driver.admin.reconcile()).toMatchObject({ inputs: [{ read: 1, skipped: 1 }, {}], imbalances: [] })
})

test.each([{}, { breaker: false }])(
  'a breaker that is held open starts no call until it is closed, with %j',
  async (options) => {
    const remote = new Remote()
    await using driver = await testDriver(calling(remote, options), ONE_TASK)
    await driver.admin.breaker('remote', 'open')
    await driver.crash()
    await driver.send(input, 'x', A)
    await driver.advance('1h')
    expect(await driver.admin.status()).toMatchObject({
      breakers: [{ state: 'open', held: true }],
      waiting: { call: 1 },
    })
    expect(await Array.fromAsync(driver.admin.export('call'))).toMatchObject([{ key: 'a', value: 'x' }])
    expect(remote.values).toEqual([])
    await driver.admin.breaker('remote', 'close')
    expect([driver.read(output), remote.calls[0].attempt]).toEqual([['x'], 1])
  },
)

test('headers survive a repartition, a call with a crash, and a redrive', async () => {
  let refuses = true
  const call = async (value) => (refuses ? Promise.reject(new Error('No.')) : value)
  const via = dependency('remote', { permanent: () => true })
  const traced = topology('job', (builder) =>
    builder
      .stream(input)
      .groupBy('all', () => 'all')
      .mapAsync('call', call, { via })
      .to(output),
  )
  await using driver = await testDriver(traced)
  const traceparent = Buffer.from('00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01')
  const headers = [
    ['traceparent', traceparent],
    ['bytes', Buffer.of(0, 255)],
    ['none', null],
  ]
  await driver.crash({ at: 'after-kafka', skip: 1 })
  await driver.send(input, 1, { headers })
  refuses = false
  await driver.admin.redrive({})
  await driver.send(input, 2, { headers })
  expect(driver.readRecords(output).map((record) => record.headers)).toEqual([headers, headers])
})

test('a skip that is still stored does not undo a rewind', async () => {
  await using driver = await job({}, { partitions: 1 })
  await send(driver, [order('A1')])
  await driver.crash({ downFor: '1m' })
  await send(driver, [order('A2')])
  await expect(driver.admin.skip({ partition: 0, to: 'latest' })).rejects.toMatchObject({ code: 'COMMAND_WAITING' })
  await driver.rewind({ to: 'earliest', state: 'keep' })
  await drain(driver)
  expect(driver.dropped()).toEqual({ duplicate: 1 })
})

test('records that are parked behind a dead letter need an operator', async () => {
  await using driver = await testDriver(calling(new Remote(), {}, { source: { onError: 'hold-key' } }), ONE_TASK)
  await driver.sendBytes(input, 'not JSON', A)
  await driver.send(input, 'x', A)
  expect((await driver.admin.status()).problems).toEqual([expect.stringContaining('1 records are parked')])
})
