import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { CRASH_POINTS } from '../topology/fixtures.ts'
import { amendments, batches, job, requests } from './fixtures.ts'
import { LARGE_SKU_LENGTH, LIMITS, Model } from './model.ts'

const LOCATIONS = ['north', 'south']
const location = fc.constantFrom('north', 'north', 'south')
const often = <T>(weight: number, arbitrary: fc.Arbitrary<T>) => ({ weight, arbitrary })
const chance = (inTen: number) => fc.noBias(fc.nat(9)).map((roll) => roll >= 10 - inTen)

function scenario(largeInTen: number) {
  const arrival = fc.record({
    location,
    order: fc.noBias(fc.nat(8)),
    version: fc.option(fc.nat(3), { nil: undefined, freq: 2 }),
    cancelled: chance(2),
    large: chance(largeInTen),
    items: fc.array(fc.record({ sku: fc.constantFrom('x', 'y'), quantity: fc.constantFrom(1, 2) }), {
      minLength: 1,
      maxLength: 2,
    }),
    ageMs: fc.constantFrom(0, 0, 1000, 60_000),
  })
  const event = fc.oneof(
    often(12, fc.record({ send: arrival })),
    often(2, fc.record({ backlog: fc.array(arrival, { minLength: 2, maxLength: 10 }) })),
    often(6, fc.record({ seconds: fc.integer({ min: 1, max: 4 }) })),
    often(3, fc.record({ crash: fc.record({ at: fc.constantFrom(undefined, ...CRASH_POINTS), skip: fc.nat(2) }) })),
    often(1, fc.record({ flush: location })),
  )
  return { arrival, events: fc.array(event, { minLength: 20, maxLength: 60, size: 'max' }) }
}

type Generated<A> = A extends fc.Arbitrary<infer T> ? T : never
type Arrival = Generated<ReturnType<typeof scenario>['arrival']>
type Events = Generated<ReturnType<typeof scenario>['events']>

function toRequest({ location: location_id, order, version, cancelled, large, items }: Arrival): TransferRequest {
  const ids = { order_id: `A${order}`, location_id, version }
  if (cancelled) return { ...ids, cancelled }
  return { ...ids, items: large ? [{ sku: String(order).repeat(LARGE_SKU_LENGTH), quantity: 1 }] : items }
}

/** Returns the reasons for which batches were sealed. */
async function compare(events: Events, keyed: boolean, partitions: number): Promise<string[]> {
  const env = {
    WAREHOUSE_IDLE: `${LIMITS.idleMs}ms`,
    WAREHOUSE_MAX_WAIT: `${LIMITS.maxWaitMs}ms`,
    WAREHOUSE_MAX_SIZE: String(LIMITS.maxSize),
    WAREHOUSE_KEYED: String(keyed),
  }
  await using driver = await job(env, { partitions })
  const models = Object.fromEntries(LOCATIONS.map((name) => [name, new Model()]))

  async function advance(ms: number): Promise<void> {
    await driver.advance(`${ms}ms`)
    for (const model of Object.values(models)) model.advanceTo(driver.now)
  }

  async function send(arrival: Arrival, orderKey: string, processedAt: number): Promise<void> {
    const timestamp = driver.now - arrival.ageMs
    models[arrival.location].receive(toRequest(arrival), timestamp, processedAt)
    await driver.send(requests, toRequest(arrival), { key: keyed ? arrival.location : orderKey, timestamp })
  }

  for (const event of events) {
    if ('send' in event) await send(event.send, `A${event.send.order}`, driver.now)
    else if ('seconds' in event) await advance(event.seconds * 1000)
    else if ('crash' in event) await driver.crash(event.crash)
    else if ('flush' in event) {
      models[event.flush].seal('manual', driver.now)
      await driver.admin.flush('transfers', event.flush)
    } else {
      // Deadlines fall on whole seconds, so none passes in this outage. One key keeps the backlog in order.
      await advance(500)
      await driver.crash({ downFor: '500ms' })
      for (const arrival of event.backlog) await send(arrival, 'backlog', driver.now + 500)
      await advance(500)
    }
  }
  await advance(LIMITS.maxWaitMs + 1000)

  const sealed = driver.read(batches)
  const amended = driver.read(amendments)
  for (const name of LOCATIONS) {
    const own = sealed.filter(({ location_id }) => location_id === name)
    expect(own.map(({ batch_id, location_id, ...rest }) => rest)).toEqual(models[name].batches)
    const edits = amended
      .filter(({ location_id }) => location_id === name)
      .map(({ batch_id, previous, request }) => ({
        batch: own.findIndex((it) => it.batch_id === batch_id),
        previous,
        request,
      }))
    expect(edits).toEqual(models[name].amendments)
  }
  const ids = [...sealed.map(({ batch_id }) => batch_id), ...amended.map(({ amendment_id }) => amendment_id)]
  expect(new Set(ids).size).toBe(ids.length)
  expect(await driver.deadLetters()).toEqual([])

  const sent = events.flatMap((event) => ('send' in event ? event.send : 'backlog' in event ? event.backlog : []))
  const outcomes = [
    ...sealed.map(({ order_ids }) => order_ids.length),
    amended.length,
    ...Object.values(driver.dropped()),
  ]
  expect(outcomes.reduce((sum, count) => sum + count)).toBe(sent.length)
  return sealed.map(({ reason }) => reason)
}

test.each([
  { orders: 'small', largeInTen: 0, numRuns: 100, reasons: ['idle', 'max-wait', 'max-size', 'manual'] },
  { orders: 'large', largeInTen: 5, numRuns: 10, reasons: ['max-bytes'] },
])('the job agrees with a model of its rules, on $orders orders', { timeout: 120_000 }, async (given) => {
  const { largeInTen, numRuns, reasons } = given
  const seen = new Set<string>()
  const agrees = fc.asyncProperty(
    scenario(largeInTen).events,
    fc.boolean(),
    fc.constantFrom(1, 3, 4),
    async (...run) => {
      for (const reason of await compare(...run)) seen.add(reason)
    },
  )
  await fc.assert(agrees, { seed: 42, numRuns, endOnFailure: largeInTen > 0 })
  expect([...seen]).toEqual(expect.arrayContaining(reasons))
})
