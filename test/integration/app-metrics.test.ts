import { spawnSync } from 'node:child_process'
import { Consumer, ListOffsetTimestamps } from '@platformatic/kafka'
import { Counter, Registry } from 'prom-client'
import { describe, expect, onTestFinished, test } from 'vitest'
import { deploy, get, order } from '../support/deployment.ts'
import { scrape } from '../support/scrape.ts'
import { kafkaBrokers, mysqlUrl, prometheus } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

describe.skipIf(!kafkaBrokers || !mysqlUrl)('metrics', () => {
  test.skipIf(!prometheus)('Prometheus scrapes counts that add up, and promtool has no complaint', async () => {
    const job = await deploy({ WAREHOUSE_MAX_SIZE: '2', MILLRACE_START: 'earliest' }, 1)
    await job.send(order('A1'), order('A1'), { value: null }, order('A2'), order('A3'))
    const { port } = await job.runCli()
    const query = await scrape([port])
    const ask = async (text) => (await query(text))[0]
    const expected = {
      up: 1,
      [`millrace_records_in_total{topic="${job.topics.requests}"}`]: 5,
      [`millrace_records_out_total{topic="${job.topics.batches}"}`]: 1,
      'millrace_records_dropped_total{reason="duplicate"}': 1,
      'millrace_records_dead_lettered_total{reason="TOMBSTONE"}': 1,
      'millrace_batches_total{reason="max-size"}': 1,
      millrace_batch_size_sum: 2,
      'millrace_batch_oldest_pending_age_seconds > bool 0': 1,
      'sum(millrace_lag_records)': 0,
      'max(millrace_lag_seconds)': 0,
      'sum(millrace_tasks{state="running"})': 2,
      millrace_rebalances_total: 1,
      'millrace_checkpoint_phase_seconds_count{phase="mysql"} > bool 0': 1,
    }
    const answers = () => Promise.all(Object.keys(expected).map(async (query) => [query, await ask(query)]))

    await expect.poll(async () => Object.fromEntries(await answers()), { interval: 500 }).toEqual(expected)

    const input = await (await get(port, '/metrics')).text()
    const check = spawnSync(prometheus!.promtool, ['check', 'metrics'], { input, encoding: 'utf8' })
    expect(check).toMatchObject({ status: 0, stdout: '', stderr: '' })
    expect(input).not.toContain('WH-1')
  })

  test("two apps share a user's registry, and one that stops takes only its own gauges", async () => {
    const registry = new Registry()
    new Counter({ name: 'shop_visits_total', help: 'Visits.', registers: [registry] }).inc(7)
    const jobs = [await deploy({}, 1), await deploy({}, 1)]
    const apps = await Promise.all(jobs.map((job) => job.startApp({}, { registry })))
    const byApp = async (name: string, label: string): Promise<number[]> => {
      const metrics = await registry.metrics()
      return jobs.map((job) => sumOf(metrics, name, `app="${job.name}"`, label))
    }

    await jobs[0].send(order('A1'))
    await jobs[1].send(order('A1'), order('A2'))

    await expect.poll(() => byApp('millrace_records_in_total', '-requests"')).toEqual([1, 2])
    await expect.poll(() => byApp('millrace_tasks', 'running')).toEqual([2, 2])
    expect(await (await get(apps[0].httpPort, '/metrics')).text()).toContain('shop_visits_total 7')
    await apps[0].stop()
    expect(await byApp('millrace_tasks', 'running')).toEqual([0, 2])
  })
})

describe.skipIf(!kafkaBrokers || !mysqlUrl)('housekeeping', () => {
  test("purges what was processed from the internal topic, and nothing from the user's", async () => {
    const job = await deploy({}, 1)
    const app = await job.startApp()
    const consumer = new Consumer({ clientId: 'millrace-tests', bootstrapBrokers: kafkaBrokers!, groupId: 'unused' })
    onTestFinished(() => consumer.close())
    async function firstOffset(topic: string): Promise<number> {
      const offsets = await consumer.listOffsets({ topics: [topic], timestamp: ListOffsetTimestamps.EARLIEST })
      return Number(offsets.get(topic)![0])
    }

    await job.send(order('A1'), order('A2'), order('A3'))

    await expect.poll(() => firstOffset(`${job.name}.by-warehouse.repartition`)).toBeGreaterThanOrEqual(3)
    expect(await firstOffset(job.topics.requests)).toBe(0)
    expect(await app.admin.pending('transfers', 'WH-1')).toMatchObject({ count: 3 })
  })
})
