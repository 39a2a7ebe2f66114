import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { silentLogger } from '../../core/logger.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { startMysql } from '../../scripts/services/mysql.ts'
import { deploy, get, launch, order } from '../support/deployment.ts'
import { startProxy } from '../support/proxy.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

const PASSWORD = 'not-for-logs'

describe.skipIf(!kafkaBrokers || !mysqlUrl)('a start that fails', () => {
  test('names every missing topic, and frees its port', async () => {
    const job = await deploy({ MILLRACE_HTTP_PORT: String(await freePort()) }, 1)
    const prefix = `${job.env.WAREHOUSE_TOPIC_PREFIX}-typo`
    const app = job.createApp({ WAREHOUSE_TOPIC_PREFIX: prefix, WAREHOUSE_INPUT_TOPIC: job.topics.requests })

    const error = await app.start().catch((thrown) => thrown)

    expect(error.code).toBe('TOPIC_MISSING')
    for (const name of ['batches', 'amendments', 'dead-letters']) expect(error.message).toContain(`"${prefix}-${name}"`)
    expect(error.message).not.toContain(job.topics.requests)
    expect(app.httpPort).toBeUndefined()
    expect((await job.startApp()).httpPort).toBe(Number(job.env.MILLRACE_HTTP_PORT))
  })

  test.for(['Kafka', 'MySQL'])('names an unreachable %s, without the password', async (server) => {
    const address = `127.0.0.1:${await freePort()}`
    const login = { KAFKA_SASL_MECHANISM: 'PLAIN', KAFKA_SASL_USERNAME: 'app', KAFKA_SASL_PASSWORD: PASSWORD }
    const job = await deploy({}, 1)

    const cli = await job.runCli(
      server === 'Kafka'
        ? { KAFKA_BROKERS: address, ...login }
        : { MYSQL_URL: `mysql://app:${PASSWORD}@${address}/db` },
    )

    expect(await cli.ended).toBe(1)
    expect(cli.output()).toMatch(new RegExp(`^millrace: .*${server}.*${address}`, 'm'))
    expect(cli.output()).not.toContain(PASSWORD)
  })

  test('is tried again if Kafka is only slow to answer', async () => {
    const [host, port] = kafkaBrokers[0].split(':')
    let silent = true
    const proxy = await startProxy({ host, port: Number(port) }, (client, upstream) => {
      if (!silent) client.pipe(upstream).pipe(client)
    })
    onTestFinished(proxy.close)
    const warn = vi.fn(() => (silent = false))
    const job = await deploy({ KAFKA_BROKERS: `127.0.0.1:${proxy.port}` }, 1)

    await job.startApp({}, { logger: { ...silentLogger, warn } })

    expect(warn).toHaveBeenCalledWith(expect.objectContaining({ code: 'KAFKA_TIMEOUT' }), expect.any(String))
  })

  test('names a taken HTTP port, and the variable that changes it', async () => {
    const job = await deploy({}, 1)
    const { httpPort } = await job.startApp()

    await expect(job.createApp({ MILLRACE_HTTP_PORT: String(httpPort) }).start()).rejects.toMatchObject({
      code: 'HTTP_UNAVAILABLE',
      message: expect.stringMatching(`127.0.0.1:${httpPort}.*MILLRACE_HTTP_PORT`),
    })
  })
})

describe.skipIf(!kafkaBrokers || !mysqlUrl)('a running app', () => {
  test('installs no signal handlers, and leaves nothing running after stop()', async () => {
    const job = await deploy({ MILLRACE_START: 'earliest', MILLRACE_LOG_LEVEL: 'silent' }, 1)
    await job.send(order('A1'))

    const host = launch('scripts/with-node', ['test/support/embedded-app.ts'], job.env)

    expect(await host.ended).toBe(0)
    const { handlers, lingeredMs } = JSON.parse(/^\{.*/m.exec(host.output())![0])
    expect(handlers).toEqual([])
    expect(lingeredMs).toBeLessThan(1000)
  })

  test('is what npm start runs when it has servers, until a signal', async () => {
    const port = await freePort()
    const job = await deploy({ MILLRACE_HTTP_PORT: String(port), WAREHOUSE_MAX_SIZE: '1' }, 1)
    const start = launch('scripts/with-node', ['examples/warehouse/start.ts'], job.env)
    await expect.poll(async () => (await get(port, '/readyz')).status).toBe(200)
    await job.send(order('A1'))
    expect(await (await job.batches()).first(1)).toMatchObject([{ order_ids: ['A1'] }])

    start.child.kill('SIGTERM')

    expect(await start.ended).toBe(0)
    expect(start.output()).toContain('"msg":"Stopped"')
  })

  test.skipIf(process.env.MILLRACE_TEST_MYSQL_URL)(
    'is live but not ready while MySQL is down, and then recovers',
    async () => {
      const mysql = await startMysql()
      onTestFinished(() => mysql.stop())
      const job = await deploy({ MYSQL_URL: mysql.url, WAREHOUSE_MAX_SIZE: '2' }, 1)
      const [batches, app] = await Promise.all([job.batches(), job.startApp()])
      const statuses = () =>
        Promise.all(['/healthz', '/metrics', '/readyz'].map(async (path) => (await get(app.httpPort, path)).status))
      await job.send(order('A1'))
      await expect.poll(() => app.admin.pending('transfers', 'WH-1')).toMatchObject({ count: 1 })
      await expect.poll(statuses).toEqual([200, 200, 200])

      await mysql.kill()
      await expect.poll(statuses).toEqual([200, 200, 503])
      await job.send(order('A2'))
      await expect
        .poll(async () => (await get(app.httpPort, '/readyz')).json())
        .toEqual({ live: true, ready: false, failing: expect.arrayContaining(['MySQL']) })
      await mysql.restart()

      await expect.poll(statuses).toEqual([200, 200, 200])
      await batches.first(1)
      expect(await batches.all()).toMatchObject([{ order_ids: ['A1', 'A2'] }])
    },
  )
})
