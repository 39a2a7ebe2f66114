import { describe, expect, test } from 'vitest'
import { freePort } from '../../scripts/services/free-port.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { deploy, get, launch, order } from '../support/deployment.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

describe.skipIf(!kafkaBrokers || !mysqlUrl)('the Fastify example', () => {
  async function launchService(variables = {}) {
    const deployment = await deploy()
    // The billing example names its topics outright, so they may be left from an earlier run.
    for (const name of ['orders', 'invoices']) {
      await createTopics(kafkaBrokers, { [name]: 1 }).catch((error) => expect(error.message).toMatch(/exists/))
    }
    const port = await freePort()
    const env = { ...deployment.env, PORT: `${port}`, MILLRACE_START: 'earliest', ...variables }
    return { deployment, port, service: launch('scripts/with-node', ['examples/service/main.ts'], env) }
  }

  test("runs two apps on the service's logger and registry, and ends by itself on SIGTERM", async () => {
    const { deployment, port, service } = await launchService()
    const apps = [deployment.name, `${deployment.env.MILLRACE_NAMESPACE}.billing`]
    await expect.poll(async () => (await get(port, '/readyz')).status).toBe(200)
    await deployment.send(order('A1'), order('A2'))
    await expect.poll(async () => (await get(port, '/warehouses/WH-1/pending')).json()).toEqual({ orders: 2 })
    const metrics = await (await get(port, '/metrics')).text()
    for (const app of apps) expect(metrics).toContain(`millrace_rebalances_total{app="${app}"}`)

    service.child.kill('SIGTERM')
    expect(await service.ended).toBe(0)
    const lines = service
      .output()
      .split('\n')
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line))
    // Fastify's logger gives levels as numbers, and Millrace's own as words.
    const stopped = lines.filter(({ msg, level }) => msg === 'Stopped' && level === 30)
    expect(stopped.map(({ app }) => app).sort()).toEqual(apps.sort())
  })

  test('ends with the cause if one app cannot start', async () => {
    const { service } = await launchService({ WAREHOUSE_INPUT_TOPIC: 'no-such-topic' })
    expect(await service.ended).toBe(1)
    expect(service.output()).toContain('no-such-topic')
  })
})
