import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import inventory, { events, holdings, stock } from '../../examples/inventory/topology.ts'
import orderHistory, { history } from '../../examples/order-history/history.ts'
import ongoingOrders, { ongoing } from '../../examples/order-history/ongoing.ts'
import { orders } from '../../examples/order-history/orders.ts'
import { testDriver } from '../../testing.ts'
import { millrace } from '../cli/millrace.ts'
import { runs } from '../state/cache-rig.ts'
import { inventoryHistories, orderHistories, ordersAfter, stockAfter } from './histories.ts'

const NOW = Date.UTC(2030, 0)
const crashes = fc.array(fc.constantFrom(undefined, undefined, 'before-mysql', 'before-kafka', 'after-kafka'), {
  maxLength: 12,
})

async function run(job, topic, values, crashPoints, read) {
  await using driver = await testDriver(job, { now: NOW })
  for (const [at, value] of values.entries()) {
    if (crashPoints[at]) await driver.crash({ at: crashPoints[at] })
    await driver.send(topic, value)
  }
  await driver.advance('1h')
  expect(await driver.deadLetters()).toEqual([])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
  return await read(driver)
}

test('inventory ends the same however its events are shuffled and repeated', async () => {
  const read = async (driver) => ({
    stock: Object.fromEntries((await driver.rows(stock)).map(({ sku, reserved }) => [sku, reserved])),
    holdings: await Promise.all([0, 1, 2, 3, 4].map((order) => driver.admin.get(holdings, `O${order}`))),
  })
  await fc.assert(
    fc.asyncProperty(inventoryHistories, crashes, async ({ ordered, shuffled }, crashPoints) => {
      const result = await run(inventory, events, shuffled, crashPoints, read)
      expect(result).toEqual(await run(inventory, events, ordered, [], read))
      expect(result.stock).toEqual(stockAfter(ordered))
    }),
    runs(60),
  )
})

test('the order history and its index end the same however snapshots are shuffled and repeated', async () => {
  const readIndex = (driver) => Promise.all(['C0', 'C1'].map((customer) => driver.admin.get(ongoing, customer)))
  await fc.assert(
    fc.asyncProperty(orderHistories(NOW), crashes, async ({ ordered, shuffled }, crashPoints) => {
      expect({
        rows: await run(orderHistory, orders, shuffled, crashPoints, (driver) => driver.rows(history)),
        ongoing: await run(ongoingOrders, orders, shuffled, crashPoints, readIndex),
      }).toEqual(ordersAfter(ordered))
    }),
    runs(60),
  )
})

test('replay prints the tables that the samples give', () => {
  const rows = (...args) =>
    millrace(['replay', ...args])
      .stdout.trim()
      .split('\n')
      .map((line) => JSON.parse(line).row)
  expect(rows('examples/inventory/topology.ts', 'examples/inventory/sample.ndjson')).toEqual([
    { sku: 'rice', reserved: 4 },
    { sku: 'tea', reserved: 5 },
  ])
  expect(
    rows('examples/order-history/history.ts', 'examples/order-history/sample.ndjson', '--time', 'created_at'),
  ).toMatchObject([
    { order_id: 'B1', state: 'completed' },
    { order_id: 'B2', created_at: '2027-01-02T09:30:00.000Z' },
  ])
})
