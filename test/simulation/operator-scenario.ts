import assert from 'node:assert/strict'
import { randomRecords, randomSizes } from '../differential/histories.ts'
import { MIXABLE, mixedJob, outcomeOf, undisturbedOutcome } from '../differential/mixed-job.ts'
import type { Scenario } from './scenario.ts'
import type { World } from './world.ts'

const OPERATORS_AT_ONCE = 3

/** Tables, windows and joins, whose results must be those of a run with no fault, no batching and no eviction. */
export function operatorScenario(world: World): Scenario {
  const { dice } = world
  for (const topic of ['input', 'output']) world.createTopic(topic, 1)
  const mixed = mixedJob(
    [...new Set(Array.from({ length: OPERATORS_AT_ONCE }, () => dice.pick(MIXABLE)))],
    randomSizes(dice),
  )
  const records = randomRecords(dice, 60)
  let sent = 0
  return {
    topology: mixed.job,
    play() {
      for (const { side, key, value, ts } of records.slice(sent, sent + dice.pick([0, 0, 1, 2, 6]))) {
        world.send('input', 0, JSON.stringify({ side, value }), key, ts)
        sent++
      }
    },
    async check() {
      const outcome = outcomeOf(world.read('output').map(({ text }) => JSON.parse(text)))
      assert.deepEqual(outcome, await undisturbedOutcome(mixed, records.slice(0, sent)), 'faults change no result')
    },
  }
}
