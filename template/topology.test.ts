import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import billing, { invoices, orders } from './topology.ts'

test('each order is billed once, through a resend and a crash', async () => {
  await using driver = await testDriver(billing)
  await driver.send(orders, { id: 'A1', customer: 'c-1', cents: 250 })
  await driver.send(orders, { id: 'A1', customer: 'c-1', cents: 250 })
  await driver.crash({ at: 'before-kafka-commit' })
  await driver.send(orders, { id: 'A2', customer: 'c-1', cents: 100 })
  expect(driver.read(invoices)).toEqual([])

  await driver.advance('6m')
  expect(driver.read(invoices)).toMatchObject([{ orders: ['A1', 'A2'], cents: 350 }])
  expect(driver.dropped()).toEqual({ duplicate: 1 })
})
