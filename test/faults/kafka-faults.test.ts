import { beforeAll, describe, expect, type Mock, onTestFinished, test, vi } from 'vitest'
import { FencedError, messageOf, UnavailableError } from '../../core/errors.ts'
import { silentLogger } from '../../core/logger.ts'
import { type KafkaNode, type KafkaService, startKafka } from '../../scripts/services/kafka.ts'
import { canStartKafka, connectTo, until } from '../support/kafka-world.ts'
import { uniqueName } from '../support/services.ts'
import { batchOf, follow, RecordingMember, readyPublisher } from '../support/transport-probes.ts'

/** Shorter than the default, so that the cluster soon gives up on a broker. */
const QUICK_FAILOVER = { 'broker.session.timeout.ms': 3000, 'broker.heartbeat.interval.ms': 500 }

interface Counter {
  /** Commits this many more transactions, and checks that every partition holds each number once. */
  advance(transactions: number): Promise<void>
  readonly warn: Mock
}

/** A small job that numbers its transactions, and after any failure learns from the marker where it stands. */
async function startCounter(kafka: KafkaService): Promise<Counter> {
  const warn = vi.fn()
  const transport = connectTo({ brokers: kafka.brokers }, { ...silentLogger, warn })
  const topic = uniqueName('counted')
  const shape = { partitions: 6, replicas: kafka.nodes.length, maxBatchBytes: 100_000 }
  await transport.createInternalTopic(topic, shape)
  const partitions = Array.from({ length: shape.partitions }, (_, partition) => ({ topic, partition }))
  const feeds = await Promise.all(partitions.map((source) => follow(transport, source)))
  const own = new RecordingMember(transport, topic, 'a', partitions, 10_000)
  await until(() => expect(own.joins).not.toEqual([]))
  const publisher = transport.publisher(topic)
  let count: number | undefined

  async function step(): Promise<void> {
    const { membership } = own
    if (count === undefined) {
      await publisher.init()
      await own.member.confirm(membership)
      count = (await transport.groupOffsets(topic, partitions))[0]?.offset ?? 0
    }
    await publisher.send(partitions.map((target) => ({ ...target, batch: batchOf(String(count)) })))
    await publisher.sendOffsets(topic, membership, [{ ...partitions[0], offset: count + 1, metadata: '' }])
    await publisher.commit()
    count++
  }

  async function advance(transactions: number): Promise<void> {
    for (let left = transactions; left > 0; ) {
      try {
        await step()
        left--
      } catch (error) {
        if (!(error instanceof UnavailableError || error instanceof FencedError)) throw error
        count = undefined
        await until(() => own.member.confirm(own.membership))
      }
    }
    const expected = Array.from({ length: count! }, (_, index) => String(index))
    await until(() => expect(feeds.map(({ values }) => values)).toEqual(feeds.map(() => expected)))
    expect(feeds.flatMap(({ failures }) => failures)).toEqual([])
  }

  return { advance, warn }
}

function freeze(node: KafkaNode): Promise<void> {
  onTestFinished(() => node.kill('SIGCONT'))
  return node.kill('SIGSTOP')
}

describe.skipIf(!canStartKafka)('three brokers', () => {
  let kafka: KafkaService
  beforeAll(async () => {
    kafka = await startKafka({ brokers: 3, properties: QUICK_FAILOVER })
    return kafka.stop
  })

  test('each broker is killed in turn, coordinators included, and nothing is lost or repeated', async () => {
    const { advance } = await startCounter(kafka)
    for (const node of kafka.nodes) {
      await advance(5)
      await Promise.all([advance(30), node.kill()])
      await node.restart()
    }
    await advance(5)
  })

  test('a broker that stops answering is left behind', async () => {
    const { advance } = await startCounter(kafka)
    await advance(5)
    await Promise.all([advance(30), freeze(kafka.nodes[0])])
    await kafka.nodes[0].kill('SIGCONT')
    await advance(30)
  })
})

describe.skipIf(!canStartKafka)('one broker', () => {
  let kafka: KafkaService
  beforeAll(async () => {
    kafka = await startKafka()
    return kafka.stop
  })

  test('an outage is logged, and all goes on after it', async () => {
    const { advance, warn } = await startCounter(kafka)
    await advance(5)
    await kafka.nodes[0].kill()
    const complaint = expect.stringMatching(new RegExp(`^Cannot read from Kafka.*${kafka.brokers[0]}`))
    await until(() => expect(warn).toHaveBeenCalledWith({ code: 'KAFKA_UNAVAILABLE' }, complaint))
    await kafka.nodes[0].restart()
    await advance(5)
    expect(warn.mock.calls.length).toBeLessThanOrEqual(4)
  })

  test('a commit whose connection is lost is not sent again', async () => {
    const transport = connectTo({ brokers: kafka.brokers })
    const topic = uniqueName('lost')
    await transport.createInternalTopic(topic, { partitions: 1, replicas: 1, maxBatchBytes: 100_000 })
    const publisher = await readyPublisher(transport)
    await publisher.send([{ topic, partition: 0, batch: batchOf('in doubt') }])
    await kafka.nodes[0].kill('SIGSTOP')
    const committing = publisher.commit().catch(messageOf)
    await kafka.nodes[0].kill()
    // A second attempt would have found no broker, and said "Cannot reach Kafka".
    expect(await committing).toMatch(/^No answer from Kafka/)
    await kafka.nodes[0].restart()
  })

  test('while the broker is frozen every call settles, and an unanswered commit ends the epoch', async () => {
    const transport = connectTo({ brokers: kafka.brokers })
    const topic = uniqueName('frozen')
    const p0 = { topic, partition: 0 }
    await transport.createInternalTopic(topic, { partitions: 1, replicas: 1, maxBatchBytes: 100_000 })
    const own = new RecordingMember(transport, topic, 'a', [p0])
    await until(() => expect(own.joins).toHaveLength(1))
    const publisher = await readyPublisher(transport)
    await publisher.send([{ ...p0, batch: batchOf('in doubt') }])

    await freeze(kafka.nodes[0])
    const start = performance.now()
    const calls = [
      publisher.commit(),
      own.member.confirm(own.membership),
      transport.describeTopics([topic]),
      transport.groupOffsets(topic, [p0]),
      transport.listOffsets([p0], 'latest'),
      transport.purge([{ ...p0, offset: 1 }]),
    ]
    const unavailable = { status: 'rejected', reason: expect.any(UnavailableError) }
    expect(await Promise.allSettled(calls)).toEqual(calls.map(() => unavailable))
    expect(performance.now() - start).toBeLessThan(20_000)
    await expect(publisher.commit()).rejects.toMatchObject({ code: 'PUBLISHER_NOT_READY' })
  })
})
