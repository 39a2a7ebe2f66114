import { testDriver } from 'millrace/testing'
import type { Settings } from './settings.ts'
import { slipLine } from './slip-line.ts'
import { topicsFor } from './topics.ts'
import { traffic } from './traffic.ts'
import { warehouse } from './warehouse.ts'

const REQUESTS = 300

/** Runs an hour or so of generated traffic through the job on a virtual clock, and returns a report of it. */
export async function replaySample(settings: Settings): Promise<string[]> {
  const topics = topicsFor(settings)
  const arrivals = [...traffic({ seed: 'sample', meanGapMs: 15_000 }).take(REQUESTS)]
  const driver = await testDriver(warehouse(settings), { now: new Date('2027-01-02T09:00:00Z') })
  for (const { afterMs, request } of arrivals) {
    await driver.advance(`${afterMs}ms`)
    await driver.send(topics.requests, request, { key: settings.keyed ? request.location_id : request.order_id })
  }
  await driver.advance(settings.maxWait)
  await driver.advance('1ms')

  const batches = driver.read(topics.batches).sort((a, b) => a.flushed_at.localeCompare(b.flushed_at))
  const orders = new Set(arrivals.map(({ request }) => request.order_id)).size
  const shipped = batches.reduce((sum, { order_ids }) => sum + order_ids.length, 0)
  const dropped = Object.entries(driver.dropped()).map(([reason, count]) => `${count} ${reason}`)
  const report = [
    `${REQUESTS} generated requests on a virtual clock (idle ${settings.idle}, max wait ${settings.maxWait}):`,
    '',
    ...batches.map(slipLine),
    '',
    'The last batch in full:',
    JSON.stringify(batches.at(-1)),
    '',
    `Orders in:    ${orders}`,
    `Slips out:    ${batches.length}, carrying ${shipped} orders`,
    `Amendments:   ${driver.read(topics.amendments).length}`,
    `Dropped:      ${dropped.join(', ') || 0}`,
    `Dead letters: ${(await driver.deadLetters()).length}`,
  ]
  await driver[Symbol.asyncDispose]()
  return report
}
