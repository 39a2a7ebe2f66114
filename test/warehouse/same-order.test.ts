import { describe, expect, test } from 'vitest'
import { amendments, cancellation, drain, job, minute, order, START, send } from './fixtures.ts'

const versioned = (version: number) => order('A', version, { version })
const lines = (...items: [string, number][]) =>
  order('A', 1, { items: items.map(([sku, quantity]) => ({ sku, quantity })) })

test('one order may draw on two warehouses', async () => {
  await using driver = await job()
  await send(driver, [order('A'), order('A', 1, { location_id: 'WH-7' })])
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A'] }, { order_ids: ['A'] }])
})

test('an order is remembered for 90 days', async () => {
  await using driver = await job()
  for (const wait of ['89d', '2d', '1h'] as const) {
    await send(driver, [versioned(1)])
    await driver.advance(wait)
  }
  expect(await drain(driver)).toHaveLength(2)
  expect(driver.dropped()).toEqual({ duplicate: 1 })
})

describe('while pending', () => {
  test('a higher version replaces the payload in its place, and restarts idle', async () => {
    await using driver = await job()
    await send(driver, [versioned(1), order('B', 10)])
    await driver.advance('4m')
    await send(driver, [versioned(2)])
    expect(await drain(driver)).toMatchObject([
      { order_ids: ['A', 'B'], items: [{ quantity: 12 }], flushed_at: minute(9) },
    ])
  })

  test('a higher version does not restart maxWait', async () => {
    await using driver = await job({ WAREHOUSE_MAX_WAIT: '6m' })
    await send(driver, [versioned(1)])
    await driver.advance('4m')
    await send(driver, [versioned(2)])
    expect(await drain(driver)).toMatchObject([{ reason: 'max-wait', flushed_at: minute(6) }])
  })

  test('an equal or lower version is dropped, and restarts nothing', async () => {
    await using driver = await job()
    await send(driver, [versioned(2)])
    await driver.advance('4m')
    await send(driver, [order('A', 9, { version: 2 }), versioned(1)])
    expect(await drain(driver)).toMatchObject([{ items: [{ quantity: 2 }], flushed_at: minute(5) }])
    expect(driver.dropped()).toEqual({ duplicate: 1, stale: 1 })
  })

  test('without a version, the same total for each SKU is a duplicate', async () => {
    await using driver = await job()
    await send(driver, [lines(['x', 3], ['y', 1])])
    await driver.advance('4m')
    await send(driver, [{ ...lines(['y', 1], ['x', 1], ['x', 2]), cancelled: false }])
    expect(await drain(driver)).toMatchObject([{ items: [{ sku: 'x' }, { sku: 'y' }], flushed_at: minute(5) }])
  })

  test('without a version, the later timestamp wins, then the later arrival', async () => {
    await using driver = await job()
    await send(driver, [order('A', 1), order('A', 2)], { timestamp: START })
    await send(driver, [order('A', 3)], { timestamp: START - 1 })
    expect(await drain(driver)).toMatchObject([{ items: [{ quantity: 2 }] }])
  })

  test('the highest version stays remembered through an edit that has none', async () => {
    await using driver = await job()
    await send(driver, [versioned(5), order('A', 7), versioned(4)])
    expect(await drain(driver)).toMatchObject([{ items: [{ quantity: 7 }] }])
  })

  test('a cancellation leaves the batch and restarts idle', async () => {
    await using driver = await job()
    await send(driver, [versioned(1), order('B', 10)])
    await driver.advance('4m')
    await send(driver, [cancellation('A', 2)])
    expect(await drain(driver)).toMatchObject([{ order_ids: ['B'], items: [{ quantity: 10 }], flushed_at: minute(9) }])
  })

  test('an emptied batch is forgotten, clocks and all', async () => {
    await using driver = await job({ WAREHOUSE_MAX_WAIT: '6m' })
    await send(driver, [order('A'), cancellation('A')])
    expect(await driver.admin.pending('transfers', 'WH-42')).toBeUndefined()
    await driver.advance('4m')
    await send(driver, [order('B')])
    expect(await drain(driver)).toMatchObject([{ order_ids: ['B'], reason: 'idle', flushed_at: minute(9) }])
  })

  test('versions 3 (cancelled), 1, 2 ship nothing, and 4 joins as a new order', async () => {
    await using driver = await job()
    await send(driver, [cancellation('A', 3), versioned(1), versioned(2)])
    expect(await drain(driver)).toEqual([])
    await send(driver, [versioned(4)])
    expect(await drain(driver)).toMatchObject([{ items: [{ quantity: 4 }] }])
    expect(driver.read(amendments)).toEqual([])
  })
})

describe('after its batch was sealed', () => {
  test('each newer request is an amendment that names the one sent before it', async () => {
    await using driver = await job()
    await send(driver, [versioned(1)])
    const [{ batch_id }] = await drain(driver)
    const sent = [versioned(1), versioned(3), order('A', 8), cancellation('A', 4), versioned(5)]
    await send(driver, [order('B'), sent[1], versioned(2), versioned(3), sent[2], sent[2], sent[3], sent[4]])
    const records = driver.readRecords(amendments)
    const common = { amendment_id: expect.any(String), batch_id, location_id: 'WH-42', order_id: 'A' }
    expect(records.map(({ key, value }) => [key, value])).toEqual(
      sent.slice(1).map((request, at) => ['WH-42', { ...common, previous: sent[at], request }]),
    )
    expect(new Set(records.map(({ value }) => value.amendment_id)).size).toBe(4)
    expect(await drain(driver)).toMatchObject([{ order_ids: ['B'] }])
    expect(driver.dropped()).toEqual({ stale: 1, duplicate: 2 })
  })

  test('an earlier record without a version is stale', async () => {
    await using driver = await job()
    await send(driver, [order('A', 1)])
    await drain(driver)
    await send(driver, [order('A', 2)], { timestamp: START - 1 })
    expect([driver.read(amendments), driver.dropped()]).toEqual([[], { stale: 1 }])
  })

  test('an amendment too large to publish is kept as a dead letter, and the order stays as it was sent', async () => {
    const large = (version: number) => ({ ...lines([String(version).repeat(600_000), 1]), version })
    await using driver = await job()
    await send(driver, [large(1)])
    await drain(driver)
    await send(driver, [large(2), versioned(3)])
    expect(await driver.deadLetters()).toMatchObject([{ code: 'OUTPUT_TOO_LARGE' }])
    expect(driver.read(amendments)).toMatchObject([{ previous: { version: 1 }, request: { version: 3 } }])
  })
})
