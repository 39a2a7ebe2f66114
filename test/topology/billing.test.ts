import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import billing, { invoices, orders } from '../../examples/manual/orders.ts'

test('an order is billed once, through a resend and a crash', async () => {
  await using driver = await testDriver(billing)
  await driver.send(orders, { id: 'A', customer: 'ada', cents: 250 })
  await driver.send(orders, { id: 'A', customer: 'ada', cents: 250 })
  await driver.crash({ at: 'before-kafka-commit' })
  await driver.advance('6m')
  expect(driver.read(invoices)).toMatchObject([{ cents: 250 }])
  expect(driver.dropped()).toEqual({ duplicate: 1 })
})
