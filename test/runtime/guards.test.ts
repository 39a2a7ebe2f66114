import { expect, test } from 'vitest'
import { silentLogger } from '../../core/logger.ts'
import { DAY_MS } from '../../core/units.ts'
import { json, topic, topology } from '../../index.ts'
import { makePlan } from '../../runtime/setup/make-plan.ts'
import { MemoryBackend } from '../../state/memory/memory-backend.ts'
import { World } from '../simulation/world.ts'
import { adding, copies, input, output, scene, sums } from './scene.ts'

async function restored() {
  const stage = await scene()
  await stage.send(1)
  const dump = stage.world.backend.clone()
  await stage.send(10)
  stage.world.backend.restore(dump)
  await stage.send(100)
  return stage
}

test.each([
  ['resend', [1, 11, 11, 111]],
  ['skip', [1, 11, 101]],
])('MySQL restored from an older dump stops the task until the operator chooses %s', async (choice, expected) => {
  const stage = await restored()
  expect(await stage.stops()).toEqual(['MYSQL_BEHIND'])
  expect(stage.problems()).toContain(`millrace resolve ${choice}`)
  expect(stage.outputs()).toEqual([1, 11])
  await stage.resolve(choice)
  expect(stage.outputs()).toEqual(expected)
  expect([await stage.stops(), stage.problems()]).toEqual([[], ''])
})

test('a choice survives a crash in the takeover that acts on it', async () => {
  const stage = await restored()
  stage.crashAt('commit')
  await stage.resolve('skip')
  expect(stage.machine.dead).toBe(true)
  await stage.start()
  expect(stage.outputs()).toEqual([1, 11, 101])
})

test('a choice does not settle a later stop', async () => {
  const stage = await restored()
  await stage.resolve('resend')
  const dump = stage.world.backend.clone()
  await stage.send(1000)
  stage.world.backend.restore(dump)
  await stage.send(5)
  expect(await stage.stops()).toEqual(['MYSQL_BEHIND'])
  expect(stage.outputs()).toEqual([1, 11, 11, 111, 1111])
})

test('an app pointed at another database sends nothing again', async () => {
  const stage = await scene()
  await stage.send(1)
  await stage.stop()
  stage.world.backend = new MemoryBackend(stage.world.clock)
  await stage.start()
  expect(await stage.stops()).toEqual(['OTHER_STORE'])
  expect(stage.outputs()).toEqual([1])
})

test("when the group's offsets are gone and nothing is in doubt, MySQL's stand", async () => {
  const stage = await scene()
  await stage.send(1)
  await stage.stop()
  stage.world.cluster.deleteGroupOffsets('sums')
  await stage.start()
  await stage.send(10)
  expect(stage.outputs()).toEqual([1, 11])
})

test.each([
  ['resend', [1, 11]],
  ['skip', [11]],
])("when the group's offsets are gone and an outbox is in doubt, the operator chooses %s", async (choice, expected) => {
  const stage = await scene()
  stage.crashAt('publisher.commit')
  await stage.send(1)
  stage.world.cluster.deleteGroupOffsets('sums')
  await stage.start()
  await stage.send(10)
  expect([await stage.stops(), stage.outputs()]).toEqual([['MARKER_LOST'], []])
  await stage.resolve(choice)
  expect(stage.outputs()).toEqual(expected)
})

test('a recreated topic is not read at the old offset', async () => {
  const stage = await scene()
  await stage.send(1)
  stage.world.cluster.deleteTopic('input')
  await stage.poll()
  expect(await stage.stops()).toEqual(['TOPIC_MISSING'])
  stage.world.createTopic('input', 1)
  await stage.poll()
  await stage.send(10)
  await stage.send(100)
  expect([await stage.stops(), stage.outputs()]).toEqual([['TOPIC_RECREATED'], [1]])
  await stage.resolve('skip')
  expect(stage.outputs()).toEqual([1, 11, 111])
})

test('records deleted before they were read stop the task, and are named', async () => {
  const stage = await scene()
  await stage.send(1)
  await stage.stop()
  for (const value of [10, 100, 1000]) await stage.send(value)
  stage.world.cluster.purge('input', 0, 3)
  await stage.start()
  expect(stage.problems()).toContain('Offsets 1 to 2 of "input" partition 0 were deleted')
  await stage.resolve('skip')
  expect(stage.outputs()).toEqual([1, 1001])
})

test('new partitions stop a stage with state, and dead-letter nothing', async () => {
  const stage = await scene()
  await stage.send(1)
  stage.world.cluster.addPartitions('input', 2)
  await stage.poll()
  await stage.send(10)
  expect([await stage.stops(), stage.outputs()]).toEqual([['PARTITIONS_CHANGED'], [1]])
  expect(await stage.world.backend.deadLetters.read({}, 0, 10)).toEqual([])
})

test('a stage without state reads new partitions from their start', async () => {
  const stage = await scene(copies)
  stage.world.cluster.addPartitions('input', 2)
  await stage.send(7, 1)
  await stage.poll()
  expect(stage.outputs()).toEqual([7])
})

test('an output that cannot be published parks its task alone, which goes on when it can', async () => {
  const other = topic('other', { value: json() })
  const stage = await scene()
  await stage.stop()
  for (const name of ['other', 'other-copy']) stage.world.createTopic(name, 1)
  await stage.start(
    topology('sums', (builder) => {
      builder.stream(input).groupByKey().process('add', adding).to(output)
      builder.stream(other).to(topic('other-copy', { value: json() }))
    }),
  )
  stage.world.cluster.deleteTopic('output')
  stage.world.send('other', 0, '1')
  await stage.send(1)
  stage.world.send('other', 0, '2')
  await stage.send(10)
  expect(await stage.stops()).toEqual(['UNPUBLISHABLE'])
  expect(stage.world.read('other-copy').map(({ text }) => text)).toEqual(['1', '2'])
  stage.world.createTopic('output', 1)
  await stage.poll()
  expect([await stage.stops(), stage.outputs()]).toEqual([[], [1, 11]])
})

test('an owner that froze before publishing, and was never fenced, publishes nothing when it wakes', async () => {
  const stage = await scene()
  const zombie = stage.machine
  zombie.onCall = (name) => name === 'publisher.send' && zombie.freeze(40_000)
  await stage.send(1)
  zombie.onCall = undefined
  // The first heir's claim replaces the zombie's id, and it dies before it can fence that id.
  const heir = stage.world.launch(sums)
  let inits = 0
  heir.onCall = (name) => name === 'publisher.init' && ++inits === 2 && heir.crash()
  await stage.world.advance(1000)
  stage.world.launch(sums)
  await stage.world.advance(12_000)
  expect([inits, stage.outputs()]).toEqual([2, [1]])
  await stage.settle()
  expect(stage.outputs()).toEqual([1])
})

test('a published outbox is cleared when the app goes idle', async () => {
  const stage = await scene()
  await stage.send(1)
  const [row] = await stage.world.backend.claim([{ stage: 'input', partition: 0 }], {
    token: 't',
    transactionalId: 't',
  })
  expect(row).toMatchObject({ checkpoint: 1, outbox: [] })
})

test('through an outage of Kafka, work waits in Kafka and not in memory', async () => {
  const stage = await scene()
  stage.world.downUntil.kafka = stage.world.clock.now() + 300_000
  for (let sent = 0; sent < 10; sent++) await stage.send(1)
  expect(stage.machine.instance.seats.all[0].task.feeds[0].offset).toBe(1)
  expect(stage.problems()).toContain('kafka')
  await stage.world.advance(60_000)
  expect([stage.outputs().at(-1), stage.outputs().length, stage.problems()]).toEqual([10, 10, ''])
})

test('an id whose block was pruned under a shorter retention counts as new', async () => {
  const batching = (retention) =>
    topology('batching', (builder) =>
      builder
        .stream(input)
        .groupByKey()
        .batch('b', { id: String, maxWait: '1s', retention })
        .mapValues(({ items }) => items[0])
        .to(output),
    )
  const stage = await scene(batching('10d'))
  await stage.send(1)
  // Enough checkpoints for the index to be stored as a run, which outlives the blocks.
  for (let id = 2; id < 2100; id++) {
    stage.world.send('input', 0, String(id), 'key')
    await stage.world.advance(0)
  }
  await stage.settle()
  await stage.stop()
  await stage.world.advance(20 * DAY_MS)
  await stage.world.backend.prune(stage.world.clock.now())
  await stage.start(batching('90d'))
  await stage.send(1)
  expect([stage.outputs(), stage.problems()]).toEqual([[1, 2, 1], ''])
})

test('state that stays missing stops the task, and shows', async () => {
  const stage = await scene(
    topology('batching', (builder) => builder.stream(input).groupByKey().batch('b', { maxWait: '1m' }).to(output)),
  )
  await stage.send(1)
  stage.world.backend.readBlocks = async () => []
  await stage.stop()
  await stage.start()
  await stage.settle()
  for (let sample = 0; sample < 100; sample++) {
    await stage.world.advance(250)
    expect(stage.problems()).toContain('gone from MySQL')
  }
})

test('a stop says whether its last checkpoint was made', async () => {
  const stage = await scene()
  stage.world.tuning = { ...stage.world.tuning, eager: false, checkpointDelayMs: Infinity }
  const stopping = async () => (await Promise.all([stage.machine.instance.stop(5000), stage.settle()]))[0]
  expect(await stopping()).toBe(true)
  await stage.start(
    topology('sums', (builder) =>
      builder
        .stream(input)
        .groupByKey()
        .process('add', adding)
        .filter(() => false)
        .to(output),
    ),
  )
  await stage.send(1)
  stage.world.downUntil.mysql = Infinity
  expect(await stopping()).toBe(false)
})

test('a topic that an accepted change moves to another stage is not read again', async () => {
  const stage = await scene(copies)
  await stage.send(1)
  await stage.send(2)
  await stage.stop()
  stage.world.createTopic('extra', 1)
  const merged = topology('copies', (builder) =>
    builder
      .stream(topic('extra', { value: json() }))
      .merge(builder.stream(input))
      .to(output),
  )
  const host = { backend: stage.world.backend, transport: stage.world.cluster.connect(), logger: silentLogger }
  const refusal = await makePlan(host, merged, 'copies').catch((error) => error.message)
  expect(refusal).toContain('declare a new source after the others')
  await makePlan({ ...host, acceptChange: /CHANGE=(\w+)/.exec(refusal)![1] }, merged, 'copies')
  await stage.start(merged)
  stage.machine.crash()
  await stage.start(merged)
  await stage.send(3)
  expect([await stage.stops(), stage.outputs()]).toEqual([[], [1, 2, 3]])
})

test('a start that fails does not fix where the app begins', async () => {
  const world = new World(1)
  for (const name of ['input', 'output']) world.createTopic(name, 1)
  world.send('input', 0, '1')
  const regrouped = topology('app', (builder) => builder.stream(input).groupBy('by-value', String).to(output))
  const host = { backend: world.backend, transport: world.cluster.connect(), logger: silentLogger }
  const refusing = Object.assign(world.cluster.connect(), {
    createInternalTopic: () => Promise.reject(new Error('No right.')),
  })
  await expect(makePlan({ ...host, transport: refusing, start: 'earliest' }, regrouped, 'app')).rejects.toThrow(
    'No right.',
  )
  const plan = await makePlan({ ...host, start: 'latest' }, regrouped, 'app')
  expect(plan.stages.get('input').inputs[0].start.offsets).toEqual([1])
})

test('a choice that comes back with a dump does not settle the stop that the restore causes', async () => {
  const stage = await restored()
  await stage.stop()
  await stage.resolve('resend')
  const dump = stage.world.backend.clone()
  await stage.start()
  await stage.send(1000)
  await stage.send(1000)
  const sent = stage.outputs()
  await stage.stop()
  stage.world.backend.restore(dump)
  await stage.start()
  expect([await stage.stops(), stage.outputs()]).toEqual([['MYSQL_BEHIND'], sent])
})

test('the records before an unreadable batch are processed, and its way out loses that batch alone', async () => {
  const stage = await scene(copies)
  await stage.stop()
  for (const value of ['1', '2', '666', '4']) stage.world.send('input', 0, value)
  stage.machine = stage.world.launch(copies)
  stage.machine.transport.decompress = (batch) => {
    if (batch.includes('666')) throw new Error('It is damaged.')
    return batch
  }
  await stage.settle()
  expect(stage.problems()).toContain('run "millrace skip --topic input --partition 0 --to 3"')
  await stage.admin.skip({ topic: 'input', partition: 0, to: 3 })
  expect(stage.outputs()).toEqual([1, 2, 4])
})

test('idle deadlines are not held for records of a topic that has since been recreated', async () => {
  const stage = await scene(
    topology('batching', (builder) =>
      builder
        .stream(input)
        .mapValues((value) => (value < 0 ? Promise.resolve() : value))
        .groupBy('all', () => 'all')
        .batch('b', { idle: '40s', maxWait: '1d' })
        .mapValues(({ items }) => items.length)
        .to(output),
    ),
  )
  for (const value of [1, -1, -1]) await stage.send(value)
  expect(stage.outputs()).toEqual([])
  stage.world.cluster.deleteTopic('input')
  stage.world.createTopic('input', 1)
  await stage.poll()
  await stage.resolve('skip')
  expect(stage.outputs()).toEqual([1])
})

test('however many partitions have a backlog, what is fetched stays within the budget', async () => {
  const world = new World(1)
  world.tuning = { ...world.tuning, memoryBytes: 400_000 }
  for (const name of ['input', 'extra', 'output']) world.createTopic(name, 50)
  for (const name of ['input', 'extra']) for (let at = 0; at < 50; at++) world.send(name, at, `"${'x'.repeat(20_000)}"`)
  const machine = world.launch(
    topology('wide', (builder) =>
      builder
        .stream(input)
        .merge(builder.stream(topic('extra', { value: json() })))
        .to(output),
    ),
  )
  let most = 0
  machine.onCall = () => {
    const feeds = machine.instance?.seats.all.flatMap(({ task }) => task?.feeds ?? []) ?? []
    most = Math.max(most, feeds.filter(({ buffered }) => buffered).length)
  }
  await world.advance(60_000)
  expect(world.read('output')).toHaveLength(100)
  expect(most).toBeGreaterThan(0)
  expect(most).toBeLessThanOrEqual(12)
})

test('an instance that cannot get back into the group is no longer joined', async () => {
  const stage = await scene()
  const { instance, transport } = stage.machine
  expect(instance.joined).toBe(true)
  stage.machine.onCall = (name) => name === 'release' && transport.silence()
  stage.world.launch(sums)
  await stage.settle()
  expect(instance.joined).toBe(false)
  transport.resume()
  stage.machine.onCall = undefined
  await stage.settle()
  expect(instance.joined).toBe(true)
})
