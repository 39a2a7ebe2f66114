import { describe, expect, test } from 'vitest'
import { dependency, topology } from '../../index.ts'
import { Remote } from '../calls/remote.ts'
import { get } from '../support/deployment.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

const upTo = (count) => Array.from({ length: count }, (_, at) => at)

async function setUp(context, { options = {}, maxPending = 10_000, priority = 'normal' } = {}) {
  const scene = await Scene.create(context, 2)
  const remote = new Remote()
  const via = dependency('remote', { timeout: '10m', ...options })
  const job = topology('job', (builder) =>
    builder
      .stream(scene.input, { priority })
      .groupByKey()
      .mapAsync('call', remote.call, { via, maxPending })
      .to(scene.output),
  )
  const cli = async (...args) => {
    const { status, output } = scene.launch(args)
    return `${await status}\n${output()}`
  }
  return { scene, remote, job, cli }
}

const metric =
  (app, name, ...labels) =>
  async () =>
    sumOf(await app.metrics(), `millrace_${name}`, ...labels)

describe.skipIf(!kafkaBrokers || !mysqlUrl)('an app that calls a dependency', () => {
  test('pauses at maxPending, advises a rate, and hands its pending calls to the next owner', async (context) => {
    const { scene, remote, job } = await setUp(context, { maxPending: 300 })
    remote.behave = () => new Promise(() => {})
    const first = await scene.start(job)
    const advice = async () => (await (await get(first.httpPort, '/advice')).json())[scene.input.name]
    await expect.poll(advice).toMatchObject({ backlog: 0, advisedPerSecond: null })
    await scene.send(upTo(2000))
    await expect.poll(metric(first, 'partitions_paused', '"full"')).toBe(1)
    await expect.poll(metric(first, 'records_waiting')).toBe(300)
    await expect.poll(advice).toEqual({ backlog: 2000, finishedPerSecond: 0, advisedPerSecond: 10 })
    expect((await first.admin.reconcile()).imbalances).toEqual([])
    await first.stop({ timeout: '2s' })

    remote.behave = (value) => value
    const second = await scene.start(job)
    await scene.expectOutputs(upTo(2000))
    expect(remote.calls[1].idempotencyKey).toBe(remote.calls[0].idempotencyKey)
    expect((await second.admin.reconcile()).imbalances).toEqual([])
    expect(await metric(second, 'call_seconds_count', '"succeeded"')()).toBe(2000)
    expect(await metric(second, 'call_wait_seconds_count')()).toBe(2000)
    expect(await metric(second, 'mysql_wait_seconds_count')()).toBeGreaterThan(0)
  })

  test('a graceful stop waits for the call in flight, and starts no other', async (context) => {
    const { scene, remote, job } = await setUp(context)
    const { promise, resolve } = Promise.withResolvers()
    remote.behave = () => promise
    const app = await scene.start(job)
    await scene.send([1, 2])
    await expect.poll(() => remote.values).toEqual([1])
    const stopped = app.stop()
    await expect.poll(() => app.health().problems).toEqual(['stopping'])
    resolve('answered')
    await stopped
    expect([remote.values, await scene.values()]).toEqual([[1], ['answered']])
  })

  test('millrace shed pauses a source and says so, and millrace keys shows a hot key', async (context) => {
    const { scene, job, cli } = await setUp(context, { priority: 'low' })
    const app = await scene.start(job)
    expect(await cli('shed', 'low')).toMatch(/^1\n.*--for together/)
    expect(await cli('shed', 'low', '--for', '1 hour')).toMatch(/^1\n.*--for is '1 hour'/)
    expect(await cli('shed', 'low', '--for', '1h', '--reason', 'ERP \u001b[2J')).toMatch(/low +20.*Z +ERP \\u001b/)
    await expect.poll(metric(app, 'partitions_paused', '"shed"')).toBe(2)
    await scene.send([1])
    await expect.poll(metric(app, 'lag_records')).toBe(1)
    expect(await cli('shed', '--end')).toMatch(/low +-/)
    await scene.expectOutputs([1])

    const traffic = setInterval(() => void scene.send(upTo(10)).catch(() => {}), 100)
    context.onTestFinished(() => clearInterval(traffic))
    await expect.poll(() => cli('keys', '--hot')).toMatch(/-input +a +\d+ +100 /)
  })
})
