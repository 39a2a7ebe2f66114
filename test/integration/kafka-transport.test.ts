import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { promisify } from 'node:util'
import { Producer, stringSerializers } from '@platformatic/kafka'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { silentLogger } from '../../core/logger.ts'
import { KIB, MIB } from '../../core/units.ts'
import { BATCH } from '../../runtime/record-batch.ts'
import type { TopicPartition } from '../../runtime/transport.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { adminOf, connectTo, kafkaWorld, until } from '../support/kafka-world.ts'
import { kafkaBrokers, uniqueName } from '../support/services.ts'
import { transportContract } from '../support/transport-contract.ts'
import { batchOf, follow, publish, RecordingMember, readyPublisher } from '../support/transport-probes.ts'

const brokers = kafkaBrokers!
const CODECS = [
  ['gzip', 1],
  ['snappy', 2],
  ['lz4', 3],
  ['zstd', 4],
] as const
/** Enough for several blocks of each codec. */
const orders = Array.from({ length: 8000 }, (_, index) => `order ${index} of the same customer`)

async function newTopic(length: number, configs: Record<string, string | number> = {}): Promise<TopicPartition[]> {
  const topic = uniqueName('kafka')
  await createTopics(brokers, { [topic]: length }, configs)
  return Array.from({ length }, (_, partition) => ({ topic, partition }))
}

/** The address of a server that accepts connections and never answers. */
async function silentServer(sockets: Socket[] = []): Promise<string> {
  const server = createServer((socket) => sockets.push(socket.on('error', () => {}).resume())).listen(0, '127.0.0.1')
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
    server.close()
  })
  await once(server, 'listening')
  return `127.0.0.1:${(server.address() as AddressInfo).port}`
}

async function timeOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

describe.skipIf(!kafkaBrokers)('the transport contract', () => transportContract(() => kafkaWorld(brokers)))

describe.skipIf(!kafkaBrokers)('what others write', () => {
  test.each(CODECS)("%s from the broker's Java codecs is read", async (codec, bits) => {
    const [p0] = await newTopic(1, { 'compression.type': codec })
    const transport = connectTo({ brokers })
    await publish(await readyPublisher(transport), { ...p0, batch: batchOf(...orders) })
    const feed = await follow(transport, p0)
    await until(() => expect(feed.records).toHaveLength(orders.length))
    expect(feed.values).toEqual(orders)
    expect(feed.deliveries.flatMap(({ batches }) => batches)[0].readInt16BE(BATCH.attributes) & 7).toBe(bits)
    expect((await transport.describeTopics([p0.topic])).get(p0.topic)?.keepsCompression).toBe(false)
  })

  test.each(CODECS)('%s from a producer without transactions is read', async (compression) => {
    const [p0] = await newTopic(1)
    const producer = new Producer({ clientId: 'other', bootstrapBrokers: brokers, serializers: stringSerializers })
    onTestFinished(() => producer.close())
    await producer.send({ messages: orders.map((value) => ({ ...p0, value })), compression, acks: -1 })
    const feed = await follow(connectTo({ brokers }), p0, { offset: 5 })
    await until(() => expect(feed.offset).toBe(orders.length))
    expect(feed.values).toEqual(orders.slice(5))
  })

  test("a topic with LogAppendTime gives the broker's time, and limits no timestamp", async () => {
    const [p0] = await newTopic(1, { 'message.timestamp.type': 'LogAppendTime', 'message.timestamp.before.max.ms': 1 })
    const transport = connectTo({ brokers })
    await publish(await readyPublisher(transport), { ...p0, batch: batchOf({ timestamp: 1 }, { timestamp: 2 }) })
    const feed = await follow(transport, p0)
    await until(() => expect(feed.records).toHaveLength(2))
    for (const { timestamp } of feed.records) expect(Math.abs(timestamp - Date.now())).toBeLessThan(60_000)
    expect((await transport.describeTopics([p0.topic])).get(p0.topic)?.maxPastMs).toBe(Number.POSITIVE_INFINITY)
  })

  test('the gaps that compaction leaves are passed over', async () => {
    const [p0] = await newTopic(1, { 'cleanup.policy': 'compact', 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 })
    const transport = connectTo({ brokers })
    const publisher = await readyPublisher(transport)
    // Each batch is a second later than the last, which starts a new segment.
    for (const [index, keys] of ['abc', 'cd', 'd', 'ae', 'z'].entries()) {
      const records = [...keys].map((key) => ({ key, value: `${key}${index}`, timestamp: Date.now() + index * 1000 }))
      await publish(publisher, { ...p0, batch: batchOf(...records) })
    }
    await until(async () => {
      const feed = await follow(transport, p0)
      await until(() => expect(feed.offset).toBe(14))
      transport.reader.remove(feed)
      expect(feed.records.map(({ offset, value }) => `${offset} ${value}`)).toEqual([
        '1 b0',
        '4 c1',
        '7 d2',
        '9 a3',
        '10 e3',
        '12 z4',
      ])
    })
  })
})

describe.skipIf(!kafkaBrokers)('the reader', () => {
  test('a feed that is added or woken does not wait for a long poll', async () => {
    const [idle, ...others] = await newTopic(6)
    const transport = connectTo({ brokers })
    await publish(await readyPublisher(transport), ...others.map((target) => ({ ...target, batch: batchOf('a') })))
    const polling = await follow(transport, idle)
    await until(() => expect(polling.deliveries).toHaveLength(1))
    const elapsedMs = await timeOf(async () => {
      for (const [index, source] of others.entries()) {
        const feed = await follow(transport, source, { full: index % 2 === 1 })
        await transport.listOffsets([source], 'latest')
        feed.full = false
        transport.reader.wake()
        await until(() => expect(feed.offset).toBe(2))
      }
    })
    expect(elapsedMs).toBeLessThan(1500)
  })

  test('when one fetch cannot hold every backlog, the partitions take turns', async () => {
    const sources = await newTopic(12)
    const transport = connectTo({ brokers })
    const batch = batchOf({ value: Buffer.alloc(MIB - KIB) })
    await publish(await readyPublisher(transport), ...sources.flatMap((each) => Array(3).fill({ ...each, batch })))
    const feeds = await Promise.all(sources.map((source) => follow(transport, source, { full: true })))
    let widestLead = 0
    for (const feed of feeds) {
      const deliver = feed.deliver.bind(feed)
      feed.deliver = (fetched) => {
        deliver(fetched)
        widestLead = Math.max(widestLead, feed.records.length - Math.min(...feeds.map((it) => it.records.length)))
      }
    }
    await transport.listOffsets(sources, 'latest')
    for (const feed of feeds) feed.full = false
    transport.reader.wake()
    await until(() => expect(feeds.map(({ records }) => records.length)).toEqual(Array(12).fill(3)))
    expect(widestLead).toBe(1)
  })

  test('a feed that stays full lets the polls grow long, and still resumes at once', async () => {
    const [idle, paused] = await newTopic(2)
    const transport = connectTo({ brokers })
    await publish(await readyPublisher(transport), { ...paused, batch: batchOf('a') })
    const [polling, feed] = [await follow(transport, idle), await follow(transport, paused, { full: true })]
    let polledAt = performance.now()
    polling.wanted = () => {
      polledAt = performance.now()
      return 0
    }
    await until(() => expect(performance.now() - polledAt).toBeGreaterThan(200))
    feed.full = false
    transport.reader.wake()
    expect(await timeOf(() => until(() => expect(feed.values).toEqual(['a'])))).toBeLessThan(500)
  })

  test('idle feeds are polled about once a second', async () => {
    const [p0] = await newTopic(1)
    const feed = await follow(connectTo({ brokers }), p0)
    await until(() => expect(feed.deliveries).toHaveLength(1))
    const polls = vi.spyOn(feed, 'wanted')
    expect(await timeOf(() => until(() => expect(polls).toHaveBeenCalledTimes(2)))).toBeGreaterThan(1000)
  })
})

describe.skipIf(!kafkaBrokers)('the member', () => {
  test("other tools can read the group's assignment", async () => {
    const partitions = await newTopic(2)
    const group = uniqueName('group')
    const own = new RecordingMember(connectTo({ brokers, clientId: 'packer' }), group, 'a', partitions)
    await until(() => expect(own.owned).toEqual([0, 1]))
    const described = (await adminOf(brokers).describeGroups({ groups: [group] })).get(group)!
    const [{ topic }] = partitions
    expect(described.protocolType).toBe('consumer')
    expect(described.members.get(own.membership.memberId)).toMatchObject({
      clientId: 'packer',
      metadata: { topics: [topic] },
      assignments: new Map([[topic, { topic, partitions: [0, 1] }]]),
    })
  })

  test('a member can leave while the coordinator holds its join', async () => {
    const partitions = await newTopic(2)
    const group = uniqueName('group')
    const slow = new RecordingMember(connectTo({ brokers }), group, 'a', partitions, 30_000)
    await until(() => expect(slow.joins).toHaveLength(1))
    const gate = Promise.withResolvers<void>()
    slow.beforeJoin = () => gate.promise
    const leaver = new RecordingMember(connectTo({ brokers }), group, 'b', partitions, 30_000)
    await until(() => expect(slow.preparations).toBe(2))
    const elapsedMs = await timeOf(async () => {
      await leaver.member.leave()
      gate.resolve()
      await until(() => expect(slow.joins).toHaveLength(2))
    })
    expect([slow.owned, leaver.joins]).toEqual([[0, 1], []])
    expect(elapsedMs).toBeLessThan(5000)
  })

  test('a session timeout that the broker refuses is logged as an error', async () => {
    const error = vi.fn()
    const transport = connectTo({ brokers }, { ...silentLogger, error })
    const own = new RecordingMember(transport, uniqueName('group'), 'a', await newTopic(1), 1)
    await until(() => expect(own.preparations).toBeGreaterThan(2))
    expect(error.mock.calls).toEqual([[{ code: 'KAFKA_REFUSED' }, expect.stringContaining('INVALID_SESSION_TIMEOUT')]])
  })
})

describe.skipIf(!kafkaBrokers)('connections', () => {
  test('when no broker is up, calls fail at once and name the brokers', async () => {
    const dead = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`]
    const transport = connectTo({ brokers: dead })
    const p0 = { topic: 'orders', partition: 0 }
    const calls = [
      () => transport.describeTopics(['orders']),
      () => transport.listOffsets([p0], 'latest'),
      () => transport.groupOffsets('app', [p0]),
      () => transport.publisher('app').init(),
    ]
    const unavailable = { name: 'UnavailableError', message: expect.stringContaining(dead.join(', ')) }
    for (const call of calls)
      expect(await timeOf(() => expect(call()).rejects.toMatchObject(unavailable))).toBeLessThan(2000)
  })

  test('a broker that never answers is given up, and its connection closed', async () => {
    const sockets: Socket[] = []
    const transport = connectTo({ brokers: [await silentServer(sockets)] })
    await expect(transport.describeTopics(['orders'])).rejects.toThrow('timed out')
    await until(() => expect(sockets.map(({ destroyed }) => destroyed)).toEqual([true]))
  })

  test('one broker that answers is enough, and a silent one delays it little', async () => {
    const [{ topic }] = await newTopic(1)
    const transport = connectTo({ brokers: [await silentServer(), `127.0.0.1:${await freePort()}`, ...brokers] })
    expect(await timeOf(async () => expect((await transport.describeTopics([topic])).size).toBe(1))).toBeLessThan(3000)
  })

  test('after close, nothing keeps the process alive', async () => {
    const [{ topic }] = await newTopic(1)
    const script = ['test/support/close-transports.ts', topic, await silentServer(), ...brokers]
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--no-warnings', ...script])
    expect(stderr).toBe('')
    expect(JSON.parse(stdout).lingeredMs).toBeLessThan(200)
  })
})
