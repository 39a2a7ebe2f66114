import { string, topic } from 'millrace'
import { expect, test } from 'vitest'
import { batches, drain, job, minute, order, START, send } from './fixtures.ts'

const large = (id: string, skus: number) =>
  order(id, 1, {
    items: Array.from({ length: skus }, (_, at) => ({ sku: `${id}-${at}`.padEnd(75, 'é'), quantity: 1 })),
  })

test('a batch lists orders by arrival and sums by SKU, keyed and placed as Java would', async () => {
  await using driver = await job({}, { partitions: 7 })
  const items = (...skus: string[]) => ({ location_id: 'foobar', items: skus.map((sku) => ({ sku, quantity: 2 })) })
  await send(driver, [order('B', 1, items('9', '1', '9')), order('A', 1, items('0', '1'))])
  await driver.advance('1h')
  const [{ key, partition, value }] = driver.readRecords(batches)
  // Kafka's own tests give -790332482 as the murmur2 of "foobar".
  expect([key, partition]).toEqual(['foobar', (-790332482 & 0x7fffffff) % 7])
  expect(value).toEqual({
    batch_id: expect.any(String),
    location_id: 'foobar',
    order_ids: ['B', 'A'],
    items: [
      { sku: '9', quantity: 4 },
      { sku: '1', quantity: 4 },
      { sku: '0', quantity: 2 },
    ],
    flushed_at: minute(5),
    reason: 'idle',
  })
})

test('a sum beyond 2^53 keeps every digit', async () => {
  await using driver = await job()
  await send(driver, [order('A', Number.MAX_SAFE_INTEGER), order('B', 2)])
  await driver.advance('1h')
  expect(driver.read(topic(batches.name, { value: string() }))[0]).toContain('"quantity":9007199254740993}')
})

test('idle needs more than its time, and counts from processing, not from the timestamp', async () => {
  await using driver = await job()
  await send(driver, [order('A')], { timestamp: START - 86_400_000 })
  await driver.advance('5m')
  await send(driver, [order('B')])
  await driver.advance('5m')
  expect(driver.read(batches)).toEqual([])
  await driver.advance('1ms')
  expect(driver.read(batches)).toMatchObject([{ order_ids: ['A', 'B'], flushed_at: minute(10), reason: 'idle' }])
})

test('a steady trickle is flushed at the hard window', async () => {
  await using driver = await job()
  for (let at = 0; at <= 31; at++) {
    await send(driver, [order(`A${at}`)])
    await driver.advance('1m')
  }
  expect(await drain(driver)).toMatchObject([
    { reason: 'max-wait', flushed_at: minute(30), order_ids: { length: 31 } },
    { reason: 'idle', order_ids: ['A31'] },
  ])
})

test('max-wait wins a tie', async () => {
  await using driver = await job({ WAREHOUSE_MAX_WAIT: '8m' })
  await send(driver, [order('A')])
  await driver.advance('3m')
  await send(driver, [order('B')])
  expect(await drain(driver)).toMatchObject([{ reason: 'max-wait', flushed_at: minute(8) }])
})

test.each(['false', 'true'])('a backlog is not silence (keyed: %s)', async (keyed) => {
  await using driver = await job({ WAREHOUSE_KEYED: keyed })
  await send(driver, [order('A')], { key: 'WH-42' })
  await driver.crash({ downFor: '10m' })
  await send(driver, [order('B')], { key: 'WH-42' })
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A', 'B'], reason: 'idle', flushed_at: minute(15) }])
})

test('max-wait is not held for a backlog', async () => {
  await using driver = await job()
  await send(driver, [order('A')])
  await driver.crash({ downFor: '40m' })
  await send(driver, [order('B')])
  expect(await drain(driver)).toMatchObject([
    { order_ids: ['A'], reason: 'max-wait', flushed_at: minute(40) },
    { order_ids: ['B'], reason: 'idle' },
  ])
})

test('the 500th order seals its batch at once', async () => {
  await using driver = await job()
  await send(
    driver,
    Array.from({ length: 501 }, (_, at) => order(`A${at}`)),
  )
  expect(driver.read(batches)).toMatchObject([
    { reason: 'max-size', flushed_at: minute(0), items: [{ quantity: 500 }] },
  ])
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A500'] }])
})

test('an order that would make the batch too large to publish opens the next', async () => {
  await using driver = await job()
  await send(driver, [large('A', 2200), large('B', 2200), large('C', 2200), large('D', 5800), order('E')])
  const sealed = await drain(driver)
  expect(sealed.map(({ reason, order_ids }) => [reason, ...order_ids])).toEqual([
    ['max-bytes', 'A', 'B'],
    ['max-bytes', 'C'],
    ['idle', 'D', 'E'],
  ])
  expect(await driver.deadLetters()).toEqual([])
})

test('orders that share their SKUs are judged by the slip that they make, not by their own size', async () => {
  await using driver = await job()
  const { items } = large('shared', 30)
  await send(
    driver,
    Array.from({ length: 500 }, (_, at) => order(`A${at}`, 1, { items })),
  )
  expect(driver.read(batches).map(({ reason, order_ids }) => [reason, order_ids.length])).toEqual([['max-size', 500]])
})

test('an order too large to publish even alone is dead-lettered, and a corrected one takes its place', async () => {
  await using driver = await job()
  // Integer SKUs come out quoted, so the slip is larger than the request.
  const items = Array.from({ length: 37_000 }, (_, at) => ({ sku: 100_000 + at, quantity: 1 }))
  await send(driver, [order('A'), order('B', 1, { items }), order('B')])
  expect(await driver.deadLetters()).toMatchObject([{ code: 'OUTPUT_TOO_LARGE' }])
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A', 'B'], reason: 'idle' }])
})

test('an operator sees what is pending, flushes it, and looks the batch up', async () => {
  await using driver = await job()
  const { admin } = driver
  await send(driver, [order('A'), order('B'), order('C', 1, { location_id: '7' })])
  const open = await admin.pending('transfers', 'WH-42')
  expect(open).toMatchObject({ count: 2, openedAt: START, changedAt: START, dueAt: START + 300_000 })
  const id = open?.id as string
  expect(await admin.batch('transfers', 'WH-42', id)).toBeUndefined()

  await admin.flush('transfers', 'WH-42')
  await admin.flush('transfers', 'WH-42')
  expect(driver.read(batches)).toMatchObject([{ batch_id: id, reason: 'manual', order_ids: ['A', 'B'] }])
  expect(await admin.pending('transfers', 'WH-42')).toBeUndefined()
  expect(await admin.pending('transfers', 7)).toMatchObject({ count: 1 })
  expect(await admin.batch('transfers', 'WH-42', id)).toMatchObject({ itemIds: ['A', 'B'], reason: 'manual' })
  await driver.advance('91d')
  expect(await admin.batch('transfers', 'WH-42', id)).toBeUndefined()
  await expect(admin.pending('slips', 'WH-42')).rejects.toThrow('no batch step named "slips"')
})

test('a flush asked for during an outage says so, and happens afterwards', async () => {
  await using driver = await job()
  await send(driver, [order('A')])
  await driver.crash({ downFor: '1m' })
  await expect(driver.admin.flush('transfers', 'WH-42')).rejects.toMatchObject({ code: 'FLUSH_WAITING' })
  expect(await drain(driver)).toMatchObject([{ reason: 'manual' }])
})

test('dead letters can be listed by key and by step', async () => {
  await using driver = await job({ WAREHOUSE_KEYED: 'true' })
  await send(driver, [order('A', 0), order('B')], { key: 'x' })
  await send(driver, [order('C', 0)], { key: 'y' })
  const codes = (filter: object) => Array.fromAsync(driver.admin.deadLetters(filter), ({ code }) => code)
  expect(await codes({ key: 'x' })).toEqual(['INVALID_VALUE', 'WRONG_KEY'])
  expect(await codes({ step: 'transfer-requests' })).toEqual(['INVALID_VALUE', 'INVALID_VALUE'])
})
