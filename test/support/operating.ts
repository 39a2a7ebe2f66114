import { Admin } from '@platformatic/kafka'
import { expect, onTestFinished } from 'vitest'
import { deploy, order } from './deployment.ts'
import { readTopic } from './read-topic.ts'
import { freshDatabase, kafkaBrokers } from './services.ts'

export const WAREHOUSE = 'examples/warehouse/topology.ts'

/** The warehouse job on a database of its own, with what an operator's tests need. */
export async function operating(variables = {}, partitions = 3) {
  const job = await deploy({ MYSQL_URL: await freshDatabase(), ...variables }, partitions)
  async function run(...args) {
    const { status, stdout, stderr } = await job.millrace(...args)
    expect(status, stdout + stderr).toBe(0)
    return stdout
  }
  const slips = async () => (await readTopic(kafkaBrokers, job.topics.batches)).map(({ value }) => JSON.parse(value))
  return {
    ...job,
    run,
    slips,
    json: async (...args) => JSON.parse(await run(...args, '--json')),
    shipped: async () => (await slips()).flatMap(({ order_ids }) => order_ids).sort(),
    /** Resolves once each has tasks, and all of those run. */
    async startTwo() {
      const apps = await Promise.all([job.startApp(), job.startApp()])
      const settled = async () => {
        const { instances, tasks } = await apps[0].admin.status()
        return [instances.length, tasks.filter(({ state }) => state === 'unowned' || state === 'waiting')]
      }
      await expect.poll(settled).toEqual([2, []])
      return apps
    },
    async widen(count) {
      const admin = new Admin({ clientId: 'millrace-tests', bootstrapBrokers: kafkaBrokers })
      onTestFinished(() => admin.close())
      const name = job.topics.requests
      await admin.createPartitions({ topics: [{ name, count, assignments: null }] })
      await expect
        .poll(
          async () => (await admin.metadata({ topics: [name], forceUpdate: true })).topics.get(name).partitionsCount,
        )
        .toBe(count)
    },
  }
}

/** Orders `from` to `to`, over 40 warehouses, each keyed by its warehouse. */
export function orders(from, to) {
  return Array.from({ length: to - from }, (_, at) => {
    const key = `WH-${(from + at) % 40}`
    return { ...order(`A${from + at}`, key), key }
  })
}

export const idsOf = (records) => records.map(({ value }) => value.order_id).sort()
