import { readFileSync } from 'node:fs'
import { Producer } from '@platformatic/kafka'
import { string, topic, topology } from 'millrace'
import { describe, test, vi } from 'vitest'
import { BATCH } from '../../runtime/record-batch.ts'
import { produceBatches } from '../../scripts/services/produce-batches.ts'
import { withBroker } from '../../scripts/services/with-broker.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

vi.setConfig({ maxConcurrency: 10 })

const CODECS = ['gzip', 'snappy', 'lz4', 'zstd']

/** What each file in `test/recorded-batches/` holds. */
const RECORDS = Array.from({ length: 20 }, (_, n) => ({
  key: n % 3 === 0 ? null : `key-${n}`,
  value: `${n} Hà Nội `.repeat(300),
  timestamp: 1_700_000_000_000 + ((n * 7 + 5) % 20),
  headers: [
    ['via', 'a'],
    ['via', 'b'],
    ['empty', ''],
    ['none', null],
  ],
}))

/** KafkaJS cannot write a header without a value. */
const KAFKAJS_RECORDS = RECORDS.map((record) => ({ ...record, headers: record.headers.slice(0, -1) }))

function recorded(producer: string, codec: string): Buffer {
  return readFileSync(new URL(`../recorded-batches/${producer}-${codec}.log`, import.meta.url))
}

async function sendBatches({ admin, input }: Scene, batches: readonly Buffer[]): Promise<void> {
  const { brokers, topics } = await admin.metadata({ topics: [input.name] })
  await withBroker(brokers.get(topics.get(input.name)!.partitions[0].leader)!, async (leader) => {
    for (const batch of batches) await produceBatches(leader, input.name, [[0, batch]])
  })
}

function textCopies(scene: Scene) {
  const [input, output] = [scene.input, scene.output].map(({ name }) => topic(name, { value: string() }))
  return topology('job', (builder) => builder.stream(input).to(output))
}

describe.skipIf(!kafkaBrokers || !mysqlUrl).concurrent('input as brokers hold it', () => {
  test.for(['java', 'librdkafka', 'kafkajs'])(
    'what %s wrote, in each codec, passes through whole',
    async (producer, context) => {
      const { expect } = context
      const scene = await Scene.create(context)
      const batches = CODECS.map((codec) => recorded(producer, codec))
      expect(batches.map((batch) => batch.readInt16BE(BATCH.attributes))).toEqual([1, 2, 3, 4])
      await sendBatches(scene, batches)
      await scene.start(textCopies(scene))
      await expect.poll(async () => (await scene.read()).length).toBe(CODECS.length * RECORDS.length)
      expect(await scene.read()).toEqual(CODECS.flatMap(() => (producer === 'kafkajs' ? KAFKAJS_RECORDS : RECORDS)))
    },
  )

  test('a start in the middle of a compressed batch leaves out the records before it', async (context) => {
    const scene = await Scene.create(context)
    await sendBatches(scene, [recorded('java', 'lz4')])
    await scene.admin.deleteRecords({
      topics: [{ name: scene.input.name, partitions: [{ partition: 0, offset: 13n }] }],
    })
    await scene.start(textCopies(scene))
    await context.expect.poll(() => scene.read()).toEqual(RECORDS.slice(13))
  })

  test("with LogAppendTime records have the broker's time, also where it compresses them anew", async (context) => {
    const { expect } = context
    const scene = await Scene.create(context, 1, {
      'message.timestamp.type': 'LogAppendTime',
      'compression.type': 'snappy',
    })
    await sendBatches(scene, [recorded('librdkafka', 'zstd')])
    const [{ timestamp }] = await scene.read(scene.input.name)
    expect(timestamp).toBeGreaterThan(Date.now() - 3_600_000)
    await scene.start(textCopies(scene))
    await expect.poll(() => scene.read()).toEqual(RECORDS.map((record) => ({ ...record, timestamp })))
  })

  test('aborted records are never seen, and an open transaction holds back what follows it', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    const client = {
      clientId: 'millrace-tests',
      bootstrapBrokers: kafkaBrokers!,
      timeout: 60_000,
      idempotent: true,
      retryDelay: 100,
    }
    async function begin(value: number) {
      const producer = new Producer(client)
      context.onTestFinished(() => producer.close())
      const transaction = await producer.beginTransaction()
      const message = { topic: scene.input.name, partition: 0, key: Buffer.from('a'), value: Buffer.from(`${value}`) }
      await transaction.send({ messages: [message] })
      return transaction
    }
    await (await begin(0.5)).abort()
    await (await begin(1)).commit()
    const [doomed, slow] = [await begin(0.25), await begin(10)]
    await scene.send([100])
    const app = await scene.start()
    await scene.expectOutputs([1])
    await slow.commit()
    await doomed.abort()
    await scene.expectOutputs([1, 11, 111])
    await expect.poll(async () => sumOf(await app.metrics(), 'millrace_lag_records')).toBe(0)
    expect(sumOf(await app.metrics(), 'millrace_records_in_total')).toBe(3)
  })

  test('a compacted topic is read on from an offset that is gone, and a tombstone is a dead letter', async (context) => {
    const { expect } = context
    const compacted = { 'cleanup.policy': 'compact', 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 }
    const scene = await Scene.create(context, 1, compacted)
    let timestamp = BigInt(Date.now() - 60_000)
    const send = (...pairs: [key: string, value?: number][]) => {
      // A later timestamp closes the segment before, and only closed ones are compacted.
      timestamp += 1000n
      const messages = pairs.map(([key, value]) => ({
        topic: scene.input.name,
        key: Buffer.from(key),
        value: value === undefined ? undefined : Buffer.from(`${value}`),
        timestamp,
      }))
      return scene.producer.send({ messages, acks: -1, compression: 'gzip' })
    }
    await send(['a', 1])
    const before = await scene.start(scene.copies)
    await scene.expectOutputs([1])
    await before.stop()
    await send(['a', 2], ['b', 3], ['c', 4], ['d', 5])
    await send(['a', 6], ['c', 7], ['d'])
    await send(['e', 8])
    await expect.poll(() => scene.values(scene.input.name), { interval: 500 }).toEqual([3, 6, 7, null, 8])

    const app = await scene.start(scene.copies)
    await scene.expectOutputs([1, 3, 6, 7, 8])
    expect(await Array.fromAsync(app.admin.deadLetters())).toMatchObject([{ code: 'TOMBSTONE', origin: { offset: 7 } }])
  })

  test('a null key in a grouped stage is a dead letter that keeps its headers', async (context) => {
    const { expect } = context
    const scene = await Scene.create(context)
    const [input, output] = [scene.input, scene.output].map(({ name }) => topic(name, { value: string() }))
    const passing = { process: ({ value }, keyContext) => keyContext.forward(value) }
    await sendBatches(scene, [recorded('java', 'gzip')])
    const app = await scene.start(
      topology('job', (builder) => builder.stream(input).groupByKey().process('pass', passing).to(output)),
    )
    const keyless = RECORDS.filter(({ key }) => key === null)
    await expect
      .poll(async () => (await scene.read()).map(({ key }) => key))
      .toEqual(RECORDS.flatMap(({ key }) => key ?? []))
    const letters = (await Array.fromAsync(app.admin.deadLetters())).map(({ key, value, timestamp, headers }) => ({
      key,
      value: String(value),
      timestamp,
      headers: headers.map(([name, bytes]) => [name, bytes && String(bytes)]),
    }))
    expect(letters).toEqual(keyless)
  })
})
