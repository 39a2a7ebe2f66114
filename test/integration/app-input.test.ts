import { crc32 } from 'node:zlib'
import { Consumer, murmur2 } from '@platformatic/kafka'
import type { App, DeadLetter } from 'millrace'
import { describe, expect, test } from 'vitest'
import { type Deployment, deploy, order } from '../support/deployment.ts'
import { tail } from '../support/kafka-client.ts'
import { adminOf } from '../support/kafka-world.ts'
import { kafkaBrokers, mysqlUrl, uniqueName } from '../support/services.ts'

const PLACEMENTS = {
  java: (key: string): number => (murmur2(key) & 0x7fffffff) % 6,
  librdkafka: (key: string): number => crc32(key) % 6,
}

function deadLettersOf({ admin }: App): Promise<DeadLetter[]> {
  return Array.fromAsync(admin.deadLetters())
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('input', () => {
  test.for([
    ['java', 'librdkafka'],
    ['librdkafka', 'java'],
  ] as const)('keyed input may be placed as %s does, and then not as %s does', async ([followed, other]) => {
    const job = await deploy({ WAREHOUSE_KEYED: 'true', WAREHOUSE_MAX_SIZE: '2' }, 6)
    const [batches, app] = await Promise.all([job.batches(), job.startApp()])
    const keyed = (id: string, key: string, by = followed) => ({
      ...order(id, key),
      key,
      partition: PLACEMENTS[by](key),
    })
    const locations = Array.from({ length: 10 }, (_, n) => `WH-${n}`)
    const disputed = locations.find((key) => PLACEMENTS.java(key) !== PLACEMENTS.librdkafka(key))!

    await job.send(...locations.flatMap((key) => [keyed('A1', key), keyed('A2', key)]))
    const sealed = await batches.first(locations.length)
    await job.send(keyed('A3', disputed, other), { ...keyed('A4', 'WH-1'), value: order('A4', 'WH-2').value })
    await job.send(keyed('A5', disputed))

    expect(sealed.map(({ location_id, order_ids }) => `${location_id} ${order_ids}`).sort()).toEqual(
      locations.map((key) => `${key} A1,A2`),
    )
    for (const { key, partition } of batches.records) expect(partition).toBe(PLACEMENTS.java(String(key)))
    await expect
      .poll(async () => (await deadLettersOf(app)).map(({ code }) => code).sort())
      .toEqual(['MISPLACED_KEY', 'WRONG_KEY'])
    await expect.poll(() => app.admin.pending('transfers', disputed)).toMatchObject({ count: 1 })
    expect((await adminOf(kafkaBrokers!).listTopics()).filter((name) => name.startsWith(job.name))).toEqual([])
  })

  test('bad records are kept in MySQL and on the topic with their bytes, and their neighbours go on', async () => {
    const job = await deploy({ WAREHOUSE_MAX_SIZE: '2' }, 1)
    const [batches, copies, app] = await Promise.all([job.batches(), tail(job.topics.deadLetters), job.startApp()])
    const bad = [
      { code: 'NOT_UTF8', key: Buffer.from([0xff, 0]), value: Buffer.from([0xc3, 0x28, 0, 0xff]) },
      { code: 'TOMBSTONE', key: Buffer.from('gone'), value: null },
      { code: 'RECORD_TOO_LARGE', key: Buffer.from('big'), value: Buffer.alloc(1_100_000, 'big') },
      {
        code: 'INVALID_VALUE',
        key: Buffer.from('none'),
        value: Buffer.from(JSON.stringify(order('A0', 'WH-1', 0).value)),
      },
    ]
    const bytesOf = ({ key, value }: Pick<DeadLetter, 'key' | 'value'>) =>
      [key, value].map((bytes) => bytes && Buffer.from(bytes).toString('base64'))

    await job.send(order('A1'), ...bad, order('A2'))

    expect(await batches.first(1)).toMatchObject([{ order_ids: ['A1', 'A2'] }])
    const letters = await deadLettersOf(app)
    expect(letters.map(bytesOf)).toEqual(bad.map(bytesOf))
    expect(letters.map(({ code, origin }) => ({ code, origin }))).toEqual(
      bad.map(({ code }, at) => ({ code, origin: { topic: job.topics.requests, partition: 0, offset: at + 1 } })),
    )
    expect(letters[3].error).toMatch(/quantity.*must be a positive integer/)
    await expect.poll(() => copies.records.length).toBe(bad.length)
    expect(copies.records.map(bytesOf)).toEqual(bad.map(bytesOf))
    expect(copies.records.map(({ headers }) => headers)).toMatchObject(
      letters.map(({ code, error }, at) => ({
        'millrace-code': code,
        'millrace-error': error,
        'millrace-origin-offset': String(at + 1),
      })),
    )
  })
})

describe.skipIf(!kafkaBrokers || !mysqlUrl)('MILLRACE_START', () => {
  const HOUR_MS = 3_600_000

  /** Its topic holds orders that are three, two and one hours old. */
  async function withOldOrders(): Promise<Deployment> {
    const job = await deploy({ WAREHOUSE_MAX_SIZE: '1' }, 1)
    await job.send(...[3, 2, 1].map((age) => ({ ...order(`old-${age}`), timestamp: Date.now() - age * HOUR_MS })))
    return job
  }

  async function shippedFrom(job: Deployment, start: string): Promise<string[]> {
    const [batches] = await Promise.all([job.batches(), job.startApp({ MILLRACE_START: start })])
    const shipped = (): string[] => batches.values().flatMap(({ order_ids }) => order_ids)
    await job.send(order('new'))
    await expect.poll(shipped).toContain('new')
    return shipped()
  }

  test.for([
    { form: 'earliest', start: 'earliest', shipped: ['old-3', 'old-2', 'old-1', 'new'] },
    { form: 'latest', start: 'latest', shipped: ['new'] },
    { form: 'a time', start: new Date(Date.now() - 2.5 * HOUR_MS).toISOString(), shipped: ['old-2', 'old-1', 'new'] },
  ])('$form', async ({ start, shipped }) => {
    expect(await shippedFrom(await withOldOrders(), start)).toEqual(shipped)
  })

  test('group:NAME goes on where that consumer stopped, and refuses a group with no offsets', async () => {
    const job = await withOldOrders()
    const groupId = uniqueName('old-consumer')
    await expect(job.createApp({ MILLRACE_START: `group:${groupId}` }).start()).rejects.toMatchObject({
      code: 'NO_GROUP_OFFSETS',
    })
    const consumer = new Consumer({ clientId: 'millrace-tests', bootstrapBrokers: kafkaBrokers!, groupId })
    consumer.topics.trackAll(job.topics.requests)
    await consumer.joinGroup({})
    await consumer.commit({ offsets: [{ topic: job.topics.requests, partition: 0, offset: 2n, leaderEpoch: -1 }] })
    await consumer.close()

    expect(await shippedFrom(job, `group:${groupId}`)).toEqual(['old-1', 'new'])
  })

  test('is required on a topic that holds records, and counts only the first time', async () => {
    const job = await withOldOrders()
    await expect(job.createApp().start()).rejects.toMatchObject({
      code: 'START_REQUIRED',
      message: expect.stringMatching(`${job.topics.requests}.*MILLRACE_START`),
    })
    await (await job.startApp({ MILLRACE_START: 'latest' })).stop()
    await (await job.startApp()).stop()
    await job.send(order('meanwhile'))

    expect(await shippedFrom(job, 'earliest')).toEqual(['meanwhile', 'new'])
  })
})
