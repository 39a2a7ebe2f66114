import type { App, OpenBatch } from 'millrace'
import { describe, expect, test } from 'vitest'
import { deploy, order } from '../support/deployment.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

const WINDOWS = [
  { reason: 'idle', variable: 'WAREHOUSE_IDLE' },
  { reason: 'max-wait', variable: 'WAREHOUSE_MAX_WAIT' },
]
const PROMPT_MS = 2000

async function opened({ admin }: App): Promise<OpenBatch> {
  let open: OpenBatch | undefined
  await expect.poll(async () => (open = await admin.pending('transfers', 'WH-1')), { interval: 10 }).toBeDefined()
  return open!
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('deadlines on the wall clock', () => {
  test.for(WINDOWS)('$reason fires on a silent topic, promptly and not early', async ({ reason, variable }) => {
    const job = await deploy({ [variable]: '1500ms' })
    const [batches, app] = await Promise.all([job.batches(), job.startApp()])
    const sentAt = performance.now()
    await job.send(order('A1'))
    const { id, openedAt } = await opened(app)

    const [batch] = await batches.first(1)

    expect(batch).toMatchObject({ batch_id: id, reason, order_ids: ['A1'] })
    expect(batches.records[0].seenAt - sentAt).toBeGreaterThan(1500)
    expect(Date.parse(batch.flushed_at) - openedAt).toBeGreaterThanOrEqual(1500)
    expect(Date.parse(batch.flushed_at) - openedAt).toBeLessThan(1500 + PROMPT_MS)
  })

  test.for(WINDOWS)('$reason keeps its time through a restart', async ({ reason, variable }) => {
    const job = await deploy({ [variable]: '4s' })
    const [batches, before] = await Promise.all([job.batches(), job.startApp()])
    const sentAt = performance.now()
    await job.send(order('A1'))
    const open = await opened(before)
    await before.stop()
    expect(await batches.all()).toEqual([])

    expect(await opened(await job.startApp())).toEqual(open)
    const [batch] = await batches.first(1)

    expect(batch).toMatchObject({ batch_id: open.id, reason, order_ids: ['A1'] })
    expect(batches.records[0].seenAt - sentAt).toBeGreaterThan(4000)
    expect(Date.parse(batch.flushed_at) - open.openedAt).toBeGreaterThanOrEqual(4000)
    expect(Date.parse(batch.flushed_at) - open.openedAt).toBeLessThan(4000 + PROMPT_MS)
  })

  test('an overdue idle deadline waits for a backlog upstream of the repartition', async () => {
    const job = await deploy({ WAREHOUSE_IDLE: '2s', WAREHOUSE_MAX_SIZE: '5000' })
    const [batches, before] = await Promise.all([job.batches(), job.startApp()])
    await job.send(order('first'))
    await opened(before)
    const overdueAt = performance.now() + 2000
    await before.stop()
    for (let part = 0; part < 10; part++) {
      await job.send(...Array.from({ length: 3000 }, (_, n) => ({ ...order(`B${part}-${n}`, 'WH-2'), partition: 0 })))
    }
    await job.send({ ...order('last'), partition: 0 })
    await expect.poll(() => performance.now()).toBeGreaterThan(overdueAt)

    await job.startApp({ MILLRACE_MEMORY: '32MiB', MILLRACE_CHECKPOINT_DELAY: '20ms' })

    const ofQuietWarehouse = () => batches.values().find(({ location_id }) => location_id === 'WH-1')
    await expect.poll(ofQuietWarehouse).toBeDefined()
    expect(ofQuietWarehouse()).toMatchObject({ reason: 'idle', order_ids: ['first', 'last'] })
  })
})
