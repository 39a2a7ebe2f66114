import { expect, test } from 'vitest'
import { partitionOf } from '../../core/partitioner.ts'
import { dependency, json, store, topic, topology } from '../../index.ts'
import { createAdmin } from '../../runtime/admin/admin.ts'
import { readAdminHost } from '../../runtime/admin/admin-host.ts'
import { repartition } from '../../runtime/admin/repartition/repartition.ts'
import { pollCommands } from '../../runtime/instance/chores.ts'
import { World } from '../simulation/world.ts'

const input = topic('input', { value: json(), partitioner: 'java' })
const [slips, totals] = ['slips', 'totals'].map((name) => topic(name, { value: json() }))
const seen = store('seen')
const SEEDS = 40 * Number(process.env.MILLRACE_TEST_EFFORT ?? 1)

/** Batches with edits and cancellations, beside calls whose order shows in a running list. */
function jobOf(keyed, onError, remote) {
  const via = dependency('remote', { concurrency: 2, timeout: '1d' })
  return topology('job', (builder) => {
    const stream = builder.stream(input, { onError })
    const grouped = (keyed ? stream.groupByKey() : stream.groupBy('by-key', ({ key }) => key)).peek(remote.check)
    grouped
      .batch('slips', {
        maxWait: '1h',
        maxSize: 4,
        id: ({ id }) => id,
        version: ({ n }) => n,
        cancels: ({ cancels }) => cancels,
        amendments: (late) => late.mapValues(({ value }) => ({ amends: value })).to(slips),
      })
      .to(slips)
    grouped
      .mapAsync('call', remote.call, { via })
      .aggregate(
        seen,
        () => [],
        (all, { n }) => [...all, n],
      )
      .toStream()
      .to(totals)
  })
}

/** Fails its nth call to either server, and all after it. */
function failingAt(servers, nth) {
  const wrap = (target) =>
    new Proxy(target, {
      get: (_, name) =>
        typeof target[name] !== 'function'
          ? target[name]
          : (...values) =>
              --nth < 0 && name !== 'publisher' && name !== 'decompress'
                ? Promise.reject(new Error('Cut off.'))
                : target[name](...values),
    })
  return { ...servers, backend: wrap(servers.backend), transport: wrap(servers.transport) }
}

/** With `moves` false, the same history on an app that keeps its partitions. */
async function run(seed, moves) {
  const world = new World(seed)
  const { dice } = world
  const [keyed, onError] = [seed % 2 === 0, seed % 4 < 2 ? 'hold-key' : 'dead-letter']
  const [from, to] = dice.pick([
    [1, 3],
    [2, 4],
    [3, 4],
    [6, 12],
  ])
  const events = Array.from({ length: 120 }, (_, n) => ({
    n,
    key: `k${dice.below(9)}`,
    id: dice.below(25),
    cancels: dice.chance(0.1),
    bad: onError === 'hold-key' && dice.chance(0.03),
  }))
  const remote = { hangs: false, mended: !moves, keys: new Map() }
  const job = jobOf(keyed, onError, {
    check: ({ bad }) => {
      if (bad && !remote.mended) throw new Error('Bad.')
    },
    call: (value, { idempotencyKey }) => {
      remote.keys.set(value.n, new Set([...(remote.keys.get(value.n) ?? []), idempotencyKey]))
      return remote.hangs ? new Promise(() => {}) : Promise.resolve(value)
    },
  })
  for (const name of ['input', 'slips', 'totals']) world.createTopic(name, name === 'input' ? from : 1)
  let width = from
  const send = (first, end) => {
    for (const event of events.slice(first, end))
      world.send('input', partitionOf('java', event.key, width), JSON.stringify(event), event.key)
    return world.advance(25_000)
  }
  let machine = world.launch(job)
  const admin = createAdmin(() =>
    readAdminHost({
      ...world.servers,
      awaitCommands: () => pollCommands(machine.instance).then(() => world.advance(1000)),
    }),
  )
  for (const first of [0, 15, 30]) await send(first, first + 15)
  if (moves) {
    remote.hangs = true
    await send(45, 60)
    if (!keyed) await admin.pause({ target: 'by-key' })
    else machine.onCall = (name) => name === 'publisher.sendOffsets' && machine.crash()
    await send(60, 75)
    machine.crash()
    await send(75, 90)
    if (keyed) width = to
    world.cluster.addPartitions('input', width)
    await send(90, 105)
    const attempt = async (servers) =>
      repartition(await readAdminHost(servers), { to, stage: keyed ? 'input' : 'by-key' })
    await attempt(failingAt(world.servers, dice.below(200))).catch((error) => expect(error.message).toBe('Cut off.'))
    await attempt(world.servers)
    expect((await world.reconcile()).imbalances).toEqual([])
    Object.assign(remote, { hangs: false, mended: true })
    machine = world.launch(job)
    await world.advance(25_000)
    await admin.resume()
  }
  await send(moves ? 105 : 45, 120)
  await admin.redrive({})
  await world.advance(3_700_000)

  expect([world.defects, (await world.reconcile()).imbalances]).toEqual([[], []])
  expect([...remote.keys.values()].filter(({ size }) => size > 1)).toEqual([])
  expect(machine.instance.seats.working.filter(({ id }) => id.stage === (keyed ? 'input' : 'by-key'))).toHaveLength(
    moves ? to : from,
  )
  const byKey = (name, shown) =>
    Object.groupBy(
      world.read(name).map(({ key, text }) => [key, shown(JSON.parse(text))]),
      ([key]) => key,
    )
  return { slips: byKey('slips', ({ items, amends }) => items ?? amends), totals: byKey('totals', String) }
}

test.each(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'more partitions change no output, even if the move is cut off and run again (seed %i)',
  async (seed) => {
    expect(await run(seed, true)).toEqual(await run(seed, false))
  },
)

test('entries keep the time at which they expire', async () => {
  const world = new World(1)
  const job = topology('job', (builder) =>
    builder.stream(input).groupByKey().deduplicate('once', { id: String, retention: '1h' }).to(totals),
  )
  for (const name of ['input', 'totals']) world.createTopic(name, 1)
  const send = async (values, width, waitMs) => {
    for (const value of values) world.send('input', partitionOf('java', 'd', width), value, 'd')
    await world.advance(waitMs)
  }
  const machine = world.launch(job)
  await send(['1'], 1, 1_800_000)
  await send(['2'], 1, 1_200_000)
  await Promise.all([machine.stop(), world.advance(25_000)])
  const host = await readAdminHost(world.servers)
  await expect(repartition(host, { to: 2 })).rejects.toThrow('First give topic "input" 2 partitions')
  world.cluster.addPartitions('input', 2)
  await repartition(host, { to: 2 })
  world.launch(job)
  await send(['1', '2'], 2, 900_000)
  await send(['1', '2'], 2, 25_000)
  expect(world.read('totals').map(({ text }) => text)).toEqual(['1', '2', '1'])
})
