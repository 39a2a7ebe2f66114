import { type DriverOptions, type SendOptions, type TestDriver, testDriver } from 'millrace/testing'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { topicsFor } from '../../examples/warehouse/topics.ts'
import { warehouse } from '../../examples/warehouse/warehouse.ts'

export const { requests, batches, amendments } = topicsFor(settingsFrom({}))

export const START = Date.UTC(2030, 0)

export function minute(count: number): string {
  return new Date(START + count * 60_000).toISOString()
}

export function job(env: NodeJS.ProcessEnv = {}, options?: DriverOptions): Promise<TestDriver> {
  return testDriver(warehouse(settingsFrom(env)), options)
}

export function order(order_id: string, quantity = 1, rest: Partial<TransferRequest> = {}): TransferRequest {
  return { order_id, location_id: 'WH-42', items: [{ sku: 'S1', quantity }], ...rest }
}

export function cancellation(order_id: string, version?: number): TransferRequest {
  return { order_id, location_id: 'WH-42', cancelled: true, version }
}

export async function send(driver: TestDriver, sent: readonly object[], options?: SendOptions): Promise<void> {
  for (const request of sent) await driver.sendBytes(requests, JSON.stringify(request), options)
}

/** Runs the clock until nothing is pending. */
export async function drain(driver: TestDriver) {
  await driver.advance('1h')
  return driver.read(batches)
}
