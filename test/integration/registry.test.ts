import { createPublisher, topic, topology } from 'millrace'
import { avro } from 'millrace/avro'
import { describe, type TestContext, test } from 'vitest'
import { silentLogger } from '../../core/logger.ts'
import { bytesOf, cases, startRegistry } from '../serdes/fixtures.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

const { schema, value } = cases.avro

async function sceneWithRegistry(context: TestContext, partitions = 1) {
  const scene = await Scene.create(context, partitions)
  const { registry, server } = await startRegistry({ timeout: '3s' }, context.onTestFinished)
  const orders = topic(scene.input.name, { value: avro(registry, schema) })
  const readsOrders = topology('job', (builder) =>
    builder
      .stream(orders)
      .mapValues(({ id }) => id)
      .to(scene.output),
  )
  async function send(partition: number, ...values: Buffer[]) {
    await scene.producer.send({ messages: values.map((value) => ({ topic: orders.name, partition, value })), acks: -1 })
  }
  return { scene, registry, server, orders, readsOrders, send }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl).concurrent('with a schema registry', () => {
  test.for(['hang', [503, {}]])(
    'an outage (%j) pauses the partition that meets a new schema, and no other',
    async (fault, context) => {
      const { scene, server, readsOrders, send } = await sceneWithRegistry(context, 2)
      const app = await scene.start(readsOrders)
      await send(0, bytesOf('avro'))
      await scene.expectOutputs([value.id])

      server.fault = fault
      await send(0, bytesOf('avro'), bytesOf('avro-older'), bytesOf('avro'))
      await scene.expectProblem(app, 'schema registry')
      await send(1, bytesOf('avro'))
      await scene.expectOutputs([value.id, value.id, value.id])

      server.fault = undefined
      await scene.expectOutputs([value.id, value.id, value.id, 'A', value.id])
      await scene.expectReady(app)
      context.expect(await Array.fromAsync(app.admin.deadLetters())).toEqual([])
    },
  )

  test('a record of an unknown schema is a dead letter, which a redrive reads once the schema is there', async (context) => {
    const { scene, server, readsOrders, send } = await sceneWithRegistry(context)
    const hidden = server.entries.splice(
      server.entries.findIndex(({ subject }) => subject === 'avro-older-value'),
      1,
    )
    const app = await scene.start(readsOrders)
    await send(0, bytesOf('avro-older'), bytesOf('avro'))
    await scene.expectOutputs([value.id])
    context.expect(await Array.fromAsync(app.admin.deadLetters())).toMatchObject([{ code: 'UNKNOWN_SCHEMA' }])
    server.entries.push(...hidden)
    await context.expect
      .poll(() => app.admin.redrive({}).then(() => scene.values()), { interval: 1000 })
      .toEqual([value.id, 'A'])
  })

  test('an app that writes starts during an outage and waits, but does not start if its schema is refused', async (context) => {
    const { scene, registry, server } = await sceneWithRegistry(context)
    const output = topic(scene.output.name, { value: avro(registry, '"int"') })
    const job = topology('job', (builder) => builder.stream(scene.input).to(output))
    server.fault = [409, { error_code: 409, message: 'Schema being registered is incompatible' }]
    await context.expect(scene.start(job)).rejects.toThrow('HTTP 409. Schema being registered is incompatible')

    server.fault = 'drop'
    await scene.send([1, 2])
    const app = await scene.start(job)
    await scene.expectProblem(app, 'schema registry')
    server.fault = undefined
    await scene.expectReady(app)
    const values = async () => (await scene.read()).map((record) => Buffer.from(record.value).at(-1))
    await context.expect.poll(values).toEqual([2, 4])
    context.expect(server.entries.at(-1)).toMatchObject({ subject: `${output.name}-value` })
  })

  test("a publisher's first sends wait for the registry, in order, and fail while it is down", async (context) => {
    const { scene, server, orders, readsOrders } = await sceneWithRegistry(context)
    await using publisher = await createPublisher({
      name: scene.namespace,
      kafka: { brokers: kafkaBrokers },
      logger: silentLogger,
    })
    const reused = { ...value }
    const send = (id) => publisher.topic(orders).send(Object.assign(reused, { id }), { key: 'a' })
    server.fault = 'drop'
    await context.expect(send('lost')).rejects.toMatchObject({ code: 'REGISTRY_UNAVAILABLE' })
    server.fault = undefined
    await Promise.all([send('1'), send('2'), send('3'), publisher.close()])
    await scene.start(readsOrders)
    await scene.expectOutputs(['1', '2', '3'])
  })
})
