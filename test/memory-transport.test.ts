import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { FencedError } from '../core/errors.ts'
import { VirtualClock } from '../core/virtual-clock.ts'
import { MemoryCluster } from '../runtime/memory/memory-cluster.ts'
import { transportContract } from './support/transport-contract.ts'
import { batchOf, follow, publish, RecordingMember, readyPublisher, TIMESTAMP } from './support/transport-probes.ts'
import type { TransportWorld } from './support/transport-scene.ts'

const p0 = { topic: 'orders', partition: 0 }
const p1 = { topic: 'orders', partition: 1 }

function memoryWorld(): TransportWorld {
  const clock = new VirtualClock(TIMESTAMP)
  const cluster = new MemoryCluster(clock)
  return {
    connect() {
      const transport = cluster.connect()
      onTestFinished(() => transport.close())
      return transport
    },
    createTopic: async (name, partitions, rules) => cluster.createTopic(name, partitions, rules),
    deleteTopic: async (name) => cluster.deleteTopic(name),
    async until(check) {
      const deadline = clock.now() + 60_000
      for (await clock.settle(); ; await clock.advanceTo(clock.now() + 100)) {
        try {
          await check()
          return
        } catch (error) {
          if (clock.now() >= deadline) throw error
        }
      }
    },
  }
}

function clusterWithOrders(): { clock: VirtualClock; cluster: MemoryCluster } {
  const clock = new VirtualClock(TIMESTAMP)
  const cluster = new MemoryCluster(clock)
  cluster.createTopic('orders', 2)
  return { clock, cluster }
}

describe('the transport contract', () => transportContract(memoryWorld))

test('a silenced transport hears nothing and is expelled, and catches up when it resumes', async () => {
  const { clock, cluster } = clusterWithOrders()
  const frozen = cluster.connect()
  const sleeper = new RecordingMember(frozen, 'app', 'a', [p0, p1], 6000)
  const other = new RecordingMember(cluster.connect(), 'app', 'b', [p0, p1], 6000)
  const feed = await follow(frozen, p0)
  await clock.settle()
  frozen.silence()
  cluster.append('orders', 0, batchOf('missed'))
  await clock.advanceTo(TIMESTAMP + 5999)
  expect(other.owned).toEqual([1])
  await clock.advanceTo(TIMESTAMP + 6000)
  expect([sleeper.owned, other.owned, feed.values]).toEqual([[0], [0, 1], []])
  await expect(sleeper.member.confirm(sleeper.membership)).rejects.toThrow(FencedError)

  frozen.resume()
  await clock.settle()
  expect([sleeper.owned, other.owned, feed.values]).toEqual([[0], [1], ['missed']])
})

test('many transactions share one alarm, and an idle cluster sets none', async () => {
  const { clock, cluster } = clusterWithOrders()
  const transport = cluster.connect()
  const member = new RecordingMember(transport, 'app', 'a', [p0, p1])
  const feed = await follow(transport, p0)
  const publisher = await readyPublisher(transport)
  await clock.settle()
  const alarms = vi.spyOn(clock, 'at')
  for (let count = 0; count < 1000; count++) await publish(publisher, { ...p0, batch: batchOf('a') })
  await clock.advanceTo(TIMESTAMP + 86_400_000)
  expect(alarms).toHaveBeenCalledTimes(1)
  expect([feed.records.length, member.joins.length]).toEqual([1000, 1])
})

test('the cluster shows, and announces, only what is committed', async () => {
  const { cluster } = clusterWithOrders()
  const announced = vi.fn()
  cluster.onCommitted(announced)
  const publisher = await readyPublisher(cluster.connect())
  await publisher.send([{ ...p1, batch: batchOf('a') }])
  expect([cluster.read('orders', 1, 0).batches.length, announced.mock.calls]).toEqual([0, []])
  await publisher.commit()
  expect([cluster.read('orders', 1, 0).batches.length, announced.mock.calls]).toEqual([1, [['orders', 1]]])
})

test('a topic keeps its id when it gains partitions', async () => {
  const { cluster } = clusterWithOrders()
  const transport = cluster.connect()
  const before = (await transport.describeTopics(['orders'])).get('orders')
  cluster.addPartitions('orders', 3)
  expect((await transport.describeTopics(['orders'])).get('orders')).toEqual({ ...before, partitions: 3 })
})
