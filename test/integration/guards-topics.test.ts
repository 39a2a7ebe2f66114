import { randomBytes } from 'node:crypto'
import { type App, json, topic, topology } from 'millrace'
import { describe, type TestContext, test, vi } from 'vitest'
import { Scene } from '../support/scene.ts'
import { freshDatabase, kafkaBrokers, mysqlUrl } from '../support/services.ts'

vi.setConfig({ maxConcurrency: 20 })

/** What an operator can do to the offsets of a group that has no members. */
const OFFSET_LOSSES = {
  deleted: ({ admin, group }: Scene) => admin.deleteGroups({ groups: [group] }),
  reset: ({ admin, group, input }: Scene) =>
    admin.alterConsumerGroupOffsets({
      groupId: group,
      topics: [{ name: input.name, partitionOffsets: [{ partition: 0, offset: 0n }] }],
    }),
}

async function afterOne(context: TestContext, job: 'sums' | 'copies' = 'sums'): Promise<{ scene: Scene; app: App }> {
  const scene = await Scene.create(context)
  const app = await scene.start(scene[job])
  await scene.send([1])
  await scene.expectOutputs([1])
  return { scene, app }
}

/** Leaves the output for `value` in the outbox, by deleting its topic. */
async function strand(scene: Scene, app: App, value: unknown): Promise<void> {
  await scene.deleteTopic(scene.output.name)
  await scene.send([value])
  await scene.expectProblem(app, 'it does not exist')
}

describe.skipIf(!kafkaBrokers || !mysqlUrl).concurrent('guards on what Kafka holds', () => {
  test.for(['deleted', 'reset'] as const)(
    "offsets %s with nothing in doubt give way to MySQL's",
    async (loss, context) => {
      const { expect } = context
      const { scene, app } = await afterOne(context)
      await app.stop()
      await OFFSET_LOSSES[loss](scene)
      await scene.start()
      await expect
        .poll(
          async () => (await scene.admin.listConsumerGroupOffsets({ groups: [scene.group] }))[0].topics[0]?.partitions,
        )
        .toMatchObject([{ committedOffset: 1n }])
      expect(scene.log.join()).toContain("MySQL's stand")
      await scene.send([10])
      await scene.expectOutputs([1, 11])
    },
  )

  test.for([
    ['deleted', 'resend', [11, 111]],
    ['reset', 'skip', [111]],
  ] as const)('offsets %s with an outbox in doubt wait for %s', async ([loss, choice, expected], context) => {
    const { scene, app } = await afterOne(context)
    await strand(scene, app, 10)
    await app.stop()
    await OFFSET_LOSSES[loss](scene)
    await scene.createTopic(scene.output.name)
    await scene.send([100])
    await scene.expectProblem(await scene.start(), 'it is not known whether')
    context.expect(await scene.values()).toEqual([])
    await scene.decide(choice, 'MARKER_LOST')
    await scene.expectOutputs(expected)
  })

  test('an input that is deleted and created again is read from its start, once that is decided', async (context) => {
    const { expect } = context
    const { scene, app } = await afterOne(context)
    await scene.deleteTopic(scene.input.name)
    await scene.expectProblem(app, 'has been deleted')
    await expect(scene.start()).rejects.toMatchObject({ code: 'TOPIC_MISSING' })
    await scene.createTopic(scene.input.name)
    await scene.send([10, 100])
    await scene.expectProblem(app, 'deleted and created again')
    expect(await scene.resolve('resend')).toContain('NOTHING_TO_RESOLVE')
    expect(await scene.values()).toEqual([1])
    await scene.decide('skip', 'TOPIC_RECREATED')
    await scene.expectOutputs([1, 11, 111])
  })

  test('new partitions stop a stage with state and refuse its start, until the topic is as it was', async (context) => {
    const { expect } = context
    const { scene, app } = await afterOne(context)
    await scene.widen(scene.input.name, 2)
    await scene.expectProblem(app, 'keeps its keys in 1 partitions')
    await scene.send([10])
    await expect(scene.start()).rejects.toMatchObject({ code: 'PARTITIONS_CHANGED' })
    await scene.expectStops(`${scene.input.name}/0 [PARTITIONS_CHANGED]`)
    await scene.deleteTopic(scene.input.name)
    await scene.createTopic(scene.input.name)
    await scene.send([100])
    await scene.expectProblem(app, 'deleted and created again')
    await scene.decide('skip', 'TOPIC_RECREATED')
    await scene.expectOutputs([1, 101])
    expect(await Array.fromAsync(app.admin.deadLetters())).toEqual([])
  })

  test('a stage without state reads new partitions from their start', async (context) => {
    const { scene, app } = await afterOne(context, 'copies')
    await scene.widen(scene.input.name, 2)
    await scene.send([7, 8], 1)
    await scene.expectOutputs([1, 7, 8])
    await scene.expectReady(app)
  })

  test('it does so too on a topic that was once recreated', async (context) => {
    const { scene, app } = await afterOne(context, 'copies')
    await app.stop()
    await scene.deleteTopic(scene.input.name)
    await scene.createTopic(scene.input.name)
    await scene.send([2])
    await scene.expectProblem(await scene.start(scene.copies), 'deleted and created again')
    context.expect(scene.log.join()).not.toContain("MySQL's stand")
    await scene.decide('skip', 'TOPIC_RECREATED')
    await scene.expectOutputs([1, 2])
    await scene.widen(scene.input.name, 2)
    await scene.send([3], 1)
    await scene.expectOutputs([1, 2, 3])
  })

  test('records deleted before they were read are named, and skipped only on a decision', async (context) => {
    const { scene, app } = await afterOne(context)
    await app.stop()
    await scene.send([10, 100, 1000])
    await scene.admin.deleteRecords({
      topics: [{ name: scene.input.name, partitions: [{ partition: 0, offset: 3n }] }],
    })
    await scene.expectProblem(await scene.start(), `Offsets 1 to 2 of "${scene.input.name}" partition 0 were deleted`)
    context.expect(await scene.values()).toEqual([1])
    await scene.decide('skip', 'OFFSET_OUT_OF_RANGE')
    await scene.expectOutputs([1, 1001])
  })

  test.for(['a higher limit', 'skip'])(
    'an output too large for a shrunk topic parks its task alone, until %s',
    async (wayOut, context) => {
      const scene = await Scene.create(context)
      const [other, copy] = ['other', 'copy'].map((name) => topic(`${scene.namespace}-${name}`, { value: json() }))
      await Promise.all([other, copy].map(({ name }) => scene.createTopic(name)))
      const app = await scene.start(
        topology('job', (builder) => {
          builder.stream(scene.input).to(scene.output)
          builder.stream(other).to(copy)
        }),
      )
      const large = randomBytes(5000).toString('hex')
      await strand(scene, app, large)
      await scene.createTopic(scene.output.name, 1, { 'max.message.bytes': 1000 })
      await scene.send(['small'])
      await scene.expectProblem(app, "Raise the topic's max.message.bytes")
      await scene.send([1], 0, other.name)
      await scene.expectOutputs([1], copy.name)

      if (wayOut === 'skip') await scene.decide('skip', 'UNPUBLISHABLE')
      else await scene.configure(scene.output.name, 'max.message.bytes', 100_000)
      await scene.expectOutputs(wayOut === 'skip' ? ['small'] : [large, 'small'])
      await scene.expectReady(app)
      await scene.expectStops()
    },
  )

  test('an output over a limit that the app knows is a dead letter', async (context) => {
    const scene = new Scene(context, await freshDatabase())
    await scene.createTopic(scene.input.name)
    await scene.createTopic(scene.output.name, 1, { 'max.message.bytes': 1000 })
    const app = await scene.start(scene.copies)
    await scene.send([1, randomBytes(5000).toString('hex'), 2])
    await scene.expectOutputs([1, 2])
    context.expect(await Array.fromAsync(app.admin.deadLetters())).toMatchObject([{ origin: { offset: 1 } }])
  })
})
