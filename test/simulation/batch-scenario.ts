import { job } from './job.ts'
import { checkPromises } from './model.ts'
import type { Scenario } from './scenario.ts'
import type { World } from './world.ts'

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

/** Orders, some repeated and some bad, that are copied, numbered and batched. */
export function batchScenario(world: World, partitions: number): Scenario {
  for (const topic of ['orders', 'batches', 'running', 'dead']) world.createTopic(topic, partitions)
  world.createTopic('copies', 1)
  const sent = []
  return {
    topology: job,
    play() {
      for (let left = world.dice.below(4); left > 0; left--) sendOrder(world, partitions, sent)
    },
    check: () => checkPromises(world, sent),
  }
}
