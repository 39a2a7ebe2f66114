import assert from 'node:assert/strict'
import type { Topology } from '../../index.ts'
import { batchScenario } from './batch-scenario.ts'
import { CallScenario } from './call-scenario.ts'
import { operatorScenario } from './operator-scenario.ts'
import { TableScenario } from './table-scenario.ts'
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
/** By the remainder of the seed. */
const SCENARIOS = [
  (world, partitions) => new TableScenario(world, partitions),
  batchScenario,
  batchScenario,
  (world, partitions) => new CallScenario(world, partitions),
  operatorScenario,
]

function disturb(world: World, job: Topology) {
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

function checkInstances({ defects, living }: World) {
  if (defects.length > 0) throw defects[0]
  for (const { instance } of living) assert.deepEqual(instance!.problems.list(), [], 'no instance needs a restart')
}

/** One run with faults, then calm, then the checks. A failure has the world, and so its log, attached. */
export async function simulate(seed: number) {
  const world = new World(seed)
  const { dice } = world
  const partitions = 1 + dice.below(3)
  const scenario = SCENARIOS[seed % SCENARIOS.length](world, partitions)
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

  try {
    for (let round = 0; round < ROUNDS; round++) {
      disturb(world, scenario.topology)
      scenario.play()
      await world.advance(dice.pick([0, 2, 30, 300, 1500, 4000]))
    }
    world.rates = CALM
    await world.advance(RECOVERY_MS / 2)
    if (world.living.length === 0) world.launch(scenario.topology)
    await world.advance(RECOVERY_MS / 2)

    checkInstances(world)
    await scenario.check()
    checkInstances(world)
    assert.deepEqual((await world.reconcile()).imbalances, [], 'the books balance')
  } catch (error) {
    const again = `npm run simulate -- --first ${seed} --seeds 1 --log`
    throw Object.assign(new Error(`Seed ${seed} failed. To repeat it: ${again}`, { cause: error }), { world })
  } finally {
    for (const machine of world.machines) machine.instance?.kill()
  }
  return world
}
