import { type Builder, json, topic, topology } from 'millrace'
import { describe, type TestContext, test, vi } from 'vitest'
import { runSql } from '../../scripts/services/mysql.ts'
import { get } from '../support/deployment.ts'
import { dump } from '../support/dump.ts'
import { adding, Scene } from '../support/scene.ts'
import { freshDatabase, kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

vi.setConfig({ maxConcurrency: 16 })

/** An app that summed 1 and 10, under which MySQL went back to before the 10. Then 100 arrived. */
async function restoredLive(context: TestContext) {
  const scene = await Scene.create(context)
  const app = await scene.start()
  await scene.send([1])
  await scene.expectOutputs([1])
  const restore = await dump(scene.env.MYSQL_URL)
  await scene.send([10])
  await scene.expectOutputs([1, 11])
  const restoreNewer = await dump(scene.env.MYSQL_URL)
  await restore()
  await scene.send([100])
  await scene.expectProblem(app, 'it was restored')
  return { scene, app, restoreNewer }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl).concurrent('guards on what MySQL holds', () => {
  test('a restore under a running app stops the task, shows it, and ends when the newer data is back', async (context) => {
    const { expect } = context
    const { scene, app, restoreNewer } = await restoredLive(context)
    await scene.expectStops(`${scene.input.name}/0 [MYSQL_BEHIND]`)
    expect(scene.log.join('\n')).toMatch(/millrace resolve resend.*millrace resolve skip.*MYSQL_BEHIND/)
    expect((await get(app.httpPort, '/readyz')).status).toBe(503)
    expect((await get(app.httpPort, '/healthz')).status).toBe(200)
    expect(sumOf(await app.metrics(), 'millrace_tasks', 'state="stopped"')).toBe(1)
    expect(await scene.values()).toEqual([1, 11])

    await restoreNewer()
    await scene.expectOutputs([1, 11, 111])
    await scene.expectReady(app)
    await scene.expectStops()
  })

  test('a decision can be made while the app is down, and settles no later stop', async (context) => {
    const { scene, app } = await restoredLive(context)
    await app.stop()
    await scene.decide('skip', 'MYSQL_BEHIND')
    const next = await scene.start()
    await scene.expectOutputs([1, 11, 101])
    const restore = await dump(scene.env.MYSQL_URL)
    await scene.send([1000])
    await scene.expectOutputs([1, 11, 101, 1101])
    await restore()
    await scene.send([5])
    await scene.expectProblem(next, 'it was restored')
    context.expect(await scene.values()).toEqual([1, 11, 101, 1101])
  })

  test('after a restore each task takes its own decision, and a dry run takes none', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context, 2)
    const [first, second] = [0, 1].map((partition) => `${scene.input.name}/${partition}`)
    const outputs: number[] = []
    async function runThrough(...steps: [value: number, partition: number, sum: number][]): Promise<void> {
      const app = await scene.start()
      for (const [value, partition, sum] of steps) {
        await scene.send([value], partition)
        outputs.push(sum)
        await scene.expectOutputs(outputs)
      }
      await app.stop()
    }
    await runThrough([1, 0, 1], [2, 1, 2])
    const restore = await dump(scene.env.MYSQL_URL)
    await runThrough([10, 0, 11], [20, 1, 22])
    await restore()
    const app = await scene.start()
    await scene.expectProblem(app, 'it was restored', 2)
    await scene.expectStops(`${first} [MYSQL_BEHIND]`, `${second} [MYSQL_BEHIND]`)

    expect(await scene.resolve('skip', '--dry-run')).toContain(
      `${first} [MYSQL_BEHIND]: would skip\n${second} [MYSQL_BEHIND]: would skip\n`,
    )
    expect(await scene.resolve('skip', '--task', first, 'other/0')).toMatch(/other\/0.*NOTHING_TO_RESOLVE\]\nexit 1/)
    expect(await scene.resolve('--task', 'other/0')).toContain('Not stopped: other/0.')
    await scene.decide('resend', 'MYSQL_BEHIND', '--task', first)
    await scene.send([200], 1)
    await scene.expectOutputs([...outputs, 11])
    await scene.expectStops(`${second} [MYSQL_BEHIND]`)
    await scene.decide('skip', 'MYSQL_BEHIND', '--task', second)
    await scene.expectOutputs([...outputs, 11, 202])
    await scene.expectReady(app)
  })

  test('after a restore, a task whose internal topic was purged stops a second time', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    const job = topology('job', (builder) =>
      builder
        .stream(scene.input)
        .groupBy('all', () => 'all')
        .process('add', adding)
        .to(scene.output),
    )
    const app = await scene.start(job)
    await scene.send([1])
    await scene.expectOutputs([1])
    const restore = await dump(scene.env.MYSQL_URL)
    await scene.send([10])
    await scene.expectOutputs([1, 11])
    const topics = [{ name: `${scene.group}.all.repartition`, partitions: [{ partitionIndex: 0, timestamp: -2n }] }]
    await expect
      .poll(async () => (await scene.admin.listOffsets({ topics }))[0].partitions[0].offset)
      .toBeGreaterThan(2n)
    await app.stop()
    await restore()
    const next = await scene.start(job)
    await scene.expectProblem(next, 'it was restored', 2)
    await scene.decide('resend', 'MYSQL_BEHIND')
    await scene.expectProblem(next, 'were deleted before they were read')
    await scene.decide('skip', 'OFFSET_OUT_OF_RANGE')
    await scene.expectOutputs([1, 11, 11])
  })

  test.for([
    ['the right URL', [1, 11]],
    ['resend', [1, 1, 11]],
    ['skip', [1, 10]],
  ] as const)('on another database the app sends nothing until it gets %s', async ([wayOut, expected], context) => {
    const scene = await Scene.create(context)
    const original = await scene.start()
    await scene.send([1])
    await scene.expectOutputs([1])
    await original.stop()
    const { MYSQL_URL } = scene.env
    scene.env.MYSQL_URL = await freshDatabase()
    await scene.send([10])
    const stray = await scene.start()
    await scene.expectProblem(stray, 'Correct MYSQL_URL')
    context.expect(await scene.values()).toEqual([1])

    if (wayOut === 'the right URL') {
      await stray.stop()
      await scene.start(scene.sums, { MYSQL_URL })
    } else await scene.decide(wayOut, 'OTHER_STORE')
    await scene.expectOutputs(expected)
  })

  test('resolve asks which app is meant where a namespace has two', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    await scene.start()
    await scene.start(topology('second', (builder) => builder.stream(scene.input).to(scene.output)))
    expect(await scene.resolve()).toMatch(/\.job, .*\.second.*WHICH_APP\]\nexit 1/)
    expect(await scene.resolve('--app', 'second')).toBe('No task is stopped.\nexit 0')
  })

  test('an addition rolls out beside the old release, and its state outlives a rollback', async (context) => {
    const scene = await Scene.create(context)
    const [more, moreSums] = ['more', 'more-sums'].map((name) =>
      topic(`${scene.namespace}-${name}`, { value: json<number>() }),
    )
    await Promise.all([more, moreSums].map(({ name }) => scene.createTopic(name)))
    const extended = topology('job', (builder) => {
      builder.stream(scene.input).groupByKey().process('add', adding).to(scene.output)
      builder
        .stream(more)
        .groupByKey()
        .batch('pairs', { maxSize: 2, idle: '1h', maxWait: '1h' })
        .mapValues(({ items }) => items[0] + items[1])
        .to(moreSums)
    })
    const old = await scene.start()
    await scene.send([1])
    await scene.expectOutputs([1])
    const added = await scene.start(extended)
    await scene.send([2, 3, 4], 0, more.name)
    await scene.send([10])
    await scene.expectOutputs([5], moreSums.name)
    await scene.expectOutputs([1, 11])
    await Promise.all([old.stop(), added.stop()])

    const rolledBack = await scene.start()
    await scene.send([5], 0, more.name)
    await scene.send([100])
    await scene.expectOutputs([1, 11, 111])
    await rolledBack.stop()
    await scene.start(extended)
    await scene.expectOutputs([5, 9], moreSums.name)
  })

  test('a change that strands state is refused with a diff, until its code is given', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    const old = await scene.start()
    await scene.send([1])
    await scene.expectOutputs([1])
    await old.stop()

    const refusal = await scene.start(scene.copies).catch((error) => error)
    expect(refusal).toMatchObject({
      code: 'TOPOLOGY_CHANGED',
      message: expect.stringMatching(/- stage \S+ keeps value store total/),
    })
    const MILLRACE_ACCEPT_CHANGE = /MILLRACE_ACCEPT_CHANGE=(\w+)/.exec(refusal.message)![1]
    const renamed = (builder: Builder) =>
      builder.stream(scene.input).groupByKey().process('sum', adding).to(scene.output)
    await expect(scene.start(topology('job', renamed), { MILLRACE_ACCEPT_CHANGE })).rejects.toMatchObject({
      code: 'TOPOLOGY_CHANGED',
    })
    await (await scene.start(scene.copies, { MILLRACE_ACCEPT_CHANGE })).stop()
    await scene.start(scene.copies)
    await scene.send([10])
    await scene.expectOutputs([1, 10])
  })

  test('another partitioner is refused', async (context) => {
    const scene = await Scene.create(context)
    await (await scene.start()).stop()
    const input = topic(scene.input.name, { value: json<number>(), partitioner: 'librdkafka' })
    const job = topology('job', (builder) => builder.stream(input).groupByKey().process('add', adding).to(scene.output))
    await context.expect(scene.start(job)).rejects.toMatchObject({ code: 'PARTITIONER_CHANGED' })
  })

  test('a newer schema is refused by run and by resolve', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    await (await scene.start()).stop()
    await runSql(scene.env.MYSQL_URL, 'INSERT INTO millrace_migrations VALUES (999, NOW())')
    const run = scene.launch(['run', 'examples/warehouse/topology.ts'])
    expect(await run.status).toBe(1)
    for (const output of [run.output(), await scene.resolve()])
      expect(output).toMatch(/version 999.*Upgrade Millrace.*SCHEMA_TOO_NEW/)
  })

  test('code that throws on everything pauses after 1,000 dead letters, and a fix gets the rest', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    const mapping = (map: (value: number) => number) =>
      topology('job', (builder) => builder.stream(scene.input).mapValues(map).to(scene.output))
    const values = Array.from({ length: 1200 }, (_, at) => at)
    await scene.send(values)
    const broken = await scene.start(mapping(() => JSON.parse('a bad deploy')))
    await scene.expectProblem(broken, 'threw 1000 times in a row')
    await expect.poll(async () => (await Array.fromAsync(broken.admin.deadLetters())).length).toBe(1000)
    expect((await get(broken.httpPort, '/readyz')).status).toBe(503)
    expect(sumOf(await broken.metrics(), 'millrace_tasks', 'state="stopped"')).toBe(1)
    await scene.expectStops()
    await broken.stop()

    await scene.start(mapping((value) => value))
    await scene.expectOutputs(values.slice(1000))
  })

  test('a fault of the code stops the task and costs no record', async (context) => {
    const scene = await Scene.create(context)
    const undeclared = { process: adding.process }
    const job = topology('job', (builder) =>
      builder.stream(scene.input).groupByKey().process('add', undeclared).to(scene.output),
    )
    await scene.send([1, 10])
    const broken = await scene.start(job)
    await context.expect.poll(() => scene.log.join()).toContain('NOT_DECLARED')
    await broken.stop()
    await scene.start()
    await scene.expectOutputs([1, 11])
  })
})
