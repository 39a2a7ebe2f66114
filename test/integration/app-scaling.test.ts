import { describe, expect, test, vi } from 'vitest'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { type Cli, deploy, get, order } from '../support/deployment.ts'
import { tail } from '../support/kafka-client.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

/** Each stage's 6 tasks are running, spread evenly over these instances. */
async function expectBalanced(stages: readonly string[], instances: readonly Cli[]): Promise<void> {
  const pages = await Promise.all(instances.map(async ({ port }) => (await get(port, '/metrics')).text()))
  for (const stage of stages) {
    const counts = pages.map((page) => sumOf(page, 'millrace_tasks', `stage="${stage}"`, 'state="running"'))
    expect(counts.reduce((sum, count) => sum + count)).toBe(6)
    expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1)
  }
}

function totals(items: readonly { sku: string; quantity: number }[]): Record<string, number> {
  const sums: Record<string, number> = {}
  for (const { sku, quantity } of items) sums[sku] = (sums[sku] ?? 0) + quantity
  return sums
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('several instances', () => {
  test('every order is in exactly one batch, though instances join, stop and are killed under traffic', async () => {
    const windows = { WAREHOUSE_IDLE: '1s', WAREHOUSE_MAX_WAIT: '2s', WAREHOUSE_MAX_SIZE: '25' }
    const job = await deploy({ ...windows, MILLRACE_SESSION_TIMEOUT: '6s' }, 6)
    const batches = await job.batches()
    const stages = [job.topics.requests, 'by-warehouse']
    const sent = new Map<string, TransferRequest>()
    const shipped = (): string[] => batches.values().flatMap(({ order_ids }) => order_ids)

    async function sendMore(): Promise<void> {
      const fresh = Array.from({ length: 20 }, (_, at): TransferRequest => {
        const n = sent.size + at
        const items = [n % 7, n % 3].map((sku) => ({ sku: `S${sku}`, quantity: 1 + (n % 5) }))
        return { order_id: `A${n}`, location_id: `WH-${(n * n) % 47}`, items }
      })
      // An old order again, which whoever owns its warehouse by now must remember.
      const again = sent.get(`A${sent.size >> 1}`) ?? fresh[0]
      for (const request of fresh) sent.set(request.order_id, request)
      await job.send(...[...fresh, again].map((value) => ({ key: value.order_id, value })))
    }

    /** Sends at every look, until the instances share the tasks evenly and have shipped more. */
    async function trafficUntilSettled(...instances: Cli[]): Promise<void> {
      await vi.waitFor(() => sendMore().then(() => expectBalanced(stages, instances)), { timeout: 60_000 })
      const wanted = shipped().length + 300
      await expect.poll(() => sendMore().then(() => shipped().length), { interval: 50 }).toBeGreaterThan(wanted)
    }

    const [first, second, third] = await Promise.all([job.runCli(), job.runCli(), job.runCli()])
    await vi.waitFor(() => expectBalanced(stages, [first, second, third]), { timeout: 60_000 })
    await trafficUntilSettled(first, second, third)
    const fourth = await job.runCli()
    await trafficUntilSettled(first, second, third, fourth)
    first.child.kill('SIGTERM')
    await trafficUntilSettled(second, third, fourth)
    second.child.kill('SIGKILL')
    await trafficUntilSettled(third, fourth)
    await expect.poll(() => new Set(shipped()).size).toBe(sent.size)
    for (const { child } of [third, fourth]) child.kill('SIGINT')
    expect(await Promise.all([first, second, third, fourth].map(({ ended }) => ended))).toEqual([0, 'SIGKILL', 0, 0])

    const all = await batches.all()
    expect(shipped().sort()).toEqual([...sent.keys()].sort())
    expect(new Set(all.map(({ batch_id }) => batch_id)).size).toBe(all.length)
    for (const { order_ids, location_id, items } of all) {
      const requests = order_ids.map((id) => sent.get(id)!)
      expect(new Set(requests.map((request) => request.location_id))).toEqual(new Set([location_id]))
      expect(totals(items)).toEqual(totals(requests.flatMap((request) => request.items!)))
    }
    for (const topic of [job.topics.amendments, job.topics.deadLetters])
      expect(await (await tail(topic)).all()).toEqual([])
  })

  test('any instance shows and flushes the open batches of all', async () => {
    const job = await deploy({}, 4)
    const batches = await job.batches()
    const [asked, other] = await Promise.all([job.startApp(), job.startApp()])
    await expect.poll(async () => sumOf(await asked.metrics(), 'millrace_tasks', 'state="running"')).toBe(4)
    const locations = Array.from({ length: 12 }, (_, n) => `WH-${n}`)
    await job.send(...locations.flatMap((location) => [order('A1', location), order('A2', location)]))
    const pending = () => Promise.all(locations.map((location) => asked.admin.pending('transfers', location)))
    await expect.poll(pending).toMatchObject(locations.map(() => ({ count: 2 })))
    const ids = (await pending()).map((open) => open!.id)

    await Promise.all([...locations, 'WH-none'].map((location) => asked.admin.flush('transfers', location)))

    expect(await pending()).toEqual(locations.map(() => undefined))
    const flushed = await batches.first(locations.length)
    expect(flushed.map(({ batch_id, reason }) => `${batch_id} ${reason}`).sort()).toEqual(
      ids.map((id) => `${id} manual`).sort(),
    )
    await expect.poll(async () => sumOf(await other.metrics(), 'millrace_batches_total')).toBeGreaterThan(0)
  })

  test('two namespaces on the same servers each process every order, with state of their own', async () => {
    const live = await deploy()
    const shadow = await deploy({ WAREHOUSE_INPUT_TOPIC: live.topics.requests })
    const [liveApp, shadowApp] = await Promise.all([live.startApp(), shadow.startApp()])
    await live.send(order('A1'), order('A2'), order('A3'))
    for (const { admin } of [liveApp, shadowApp]) {
      await expect.poll(() => admin.pending('transfers', 'WH-1')).toMatchObject({ count: 3 })
    }

    await shadowApp.admin.flush('transfers', 'WH-1')

    expect((await (await shadow.batches()).first(1))[0].order_ids.sort()).toEqual(['A1', 'A2', 'A3'])
    expect(await liveApp.admin.pending('transfers', 'WH-1')).toMatchObject({ count: 3 })
    expect(await (await live.batches()).all()).toEqual([])
  })
})
