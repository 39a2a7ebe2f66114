import assert from 'node:assert/strict'
import { job } from './job.ts'
import { checkPromises } from './model.ts'
import { CALM, World } from './world.ts'

const WEAK_SPOTS = [
  '',
  'claim',
  'commit',
  'groupOffsets',
  'readRows',
  ...['init', 'send', 'sendOffsets', 'commit'].map((call) => `publisher.${call}`),
]
const ROUNDS = 40
const RECOVERY_MS = 60_000

function sendOrder(world: World, partitions: number, sent) {
  const { dice } = world
  const serial = sent.length
  const repeated = serial > 0 && dice.chance(0.15) ? dice.pick(sent) : undefined
  const order = {
    serial,
    id: repeated?.id ?? `order-${serial}`,
    key: repeated?.key ?? `key-${dice.below(4)}`,
    partition: dice.below(partitions),
    sentAt: Math.floor(world.clock.now()),
    throws: dice.chance(0.04),
    garbage: dice.chance(0.04),
  }
  sent.push(order)
  world.send('orders', order.partition, order.garbage ? `serial ${serial}` : JSON.stringify(order))
}

function disturb(world: World) {
  const { dice, clock, living } = world
  if (living.length === 0 || (living.length < 4 && dice.chance(living.length === 1 ? 0.5 : 0.1))) world.launch(job)
  else if (dice.chance(0.04)) void dice.pick(living).stop()
  else if (dice.chance(0.02)) dice.pick(living).crash()
  else if (dice.chance(0.025)) dice.pick(living).freeze()
  else if (dice.chance(0.03)) {
    const server = dice.pick(['mysql', 'kafka'])
    world.note('outage', server)
    world.downUntil[server] = clock.now() + dice.below(6000)
  }
}

/** One run with faults, then calm, then the checks. A failure has the world, and so its log, attached. */
export async function simulate(seed: number) {
  const world = new World(seed)
  const { dice } = world
  const partitions = 1 + dice.below(3)
  for (const topic of ['orders', 'batches', 'running', 'dead']) world.createTopic(topic, partitions)
  world.createTopic('copies', 1)
  world.tuning = { ...world.tuning, memoryBytes: dice.pick([4096, 32_768, 2 ** 28]), probeMs: 100 }
  world.choresEveryMs = dice.pick([2500, 10_000])
  // Each run leans on other faults, which finds more than an even mix.
  world.rates = {
    delay: dice.pick([0.02, 0.2, 0.5]),
    failure: dice.pick([0, 0.01, 0.05]),
    freeze: dice.pick([0, 0.001, 0.004]),
    crash: dice.pick([0, 0.0005, 0.002]),
    freezesAt: dice.pick(WEAK_SPOTS),
    failsAt: dice.pick(WEAK_SPOTS),
    crashesAt: dice.chance(0.3) ? dice.pick(WEAK_SPOTS) : '',
  }

  const sent = []
  try {
    for (let round = 0; round < ROUNDS; round++) {
      disturb(world)
      for (let left = dice.below(4); left > 0; left--) sendOrder(world, partitions, sent)
      await world.advance(dice.pick([0, 2, 30, 300, 1500, 4000]))
    }
    world.rates = CALM
    await world.advance(RECOVERY_MS / 2)
    if (world.living.length === 0) world.launch(job)
    await world.advance(RECOVERY_MS / 2)

    if (world.defects.length > 0) throw world.defects[0]
    for (const { instance } of world.living)
      assert.deepEqual(instance!.problems.list(), [], 'no instance needs a restart')
    await checkPromises(world, sent)
  } catch (error) {
    const again = `npm run simulate -- --first ${seed} --seeds 1 --log`
    throw Object.assign(new Error(`Seed ${seed} failed. To repeat it: ${again}`, { cause: error }), { world })
  } finally {
    for (const machine of world.machines) machine.instance?.kill()
  }
  return world
}
