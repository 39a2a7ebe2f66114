import { createConnection, createPool } from 'mysql2/promise'
import { describe, expect, test } from 'vitest'
import { partitionOf } from '../../core/partitioner.ts'
import { serveStandIn } from '../../examples/stand-in.ts'
import { createPublisher, json, topic } from '../../index.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { Wiretap } from '../chaos/wiretap.ts'
import { tail } from '../support/kafka-client.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

const A = { key: 'a' }
const upTo = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at)
const silent = () => {}

async function setUp(context, partitions = 1) {
  const scene = await Scene.create(context, partitions)
  const mysql = { url: scene.env.MYSQL_URL }
  async function open(options = {}) {
    const logger = { info: silent, warn: silent, error: (_, message) => scene.log.push(message) }
    const publisher = await createPublisher({ name: 'shop', kafka: { brokers: kafkaBrokers }, logger, ...options })
    context.onTestFinished(() => publisher.close({ timeout: '1ms' }))
    return { publisher, numbers: publisher.topic(scene.input) }
  }
  /** Kafka, through a proxy that can cut a commit. */
  async function tapped() {
    const wiretap = new Wiretap()
    context.onTestFinished(() => wiretap.close())
    const { brokers } = await wiretap.open(
      kafkaBrokers.map((each) => Number(each.split(':')[1])),
      mysql.url,
    )
    return { wiretap, kafka: { brokers } }
  }
  const unreachable = async () => ({ brokers: [`127.0.0.1:${await freePort()}`] })
  return {
    scene,
    mysql,
    open,
    tapped,
    unreachable,
    expectInput: (values) => scene.expectOutputs(values, scene.input.name),
  }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl).concurrent('a publisher', () => {
  test('places keys as Java does, keeps their order, and spreads only a hot one', {
    concurrent: false,
  }, async (context) => {
    const { scene, open } = await setUp(context, 4)
    const { publisher } = await open()
    const numbers = publisher.topic(scene.input, { hot: { abovePerSecond: 100, spreadBy: (n) => n } })
    await Promise.all(upTo(1000).map((n) => numbers.send(n, { key: n % 2 ? 'hot' : `Hà-${n % 20}` })))
    const read = await tail(scene.input.name)
    await read.first(1000)
    const byKey = Map.groupBy(read.records, ({ key }) => String(key))
    expect(new Set(byKey.get('hot').map(({ partition }) => partition)).size).toBe(4)
    byKey.delete('hot')
    for (const [key, records] of byKey) {
      expect(new Set(records.map(({ partition }) => partition))).toEqual(new Set([partitionOf('java', key, 4)]))
      expect(records.map(({ value }) => Number(value))).toEqual(upTo(50).map((at) => 20 * at + Number(key.slice(3))))
    }
  })

  test.for([
    ['before-end-txn', false],
    ['after-end-txn', false],
    ['before-end-txn', true],
    ['after-end-txn', true],
  ])('sends once and in order when cut %s, with a spool: %s', async ([moment, spools], context) => {
    const { mysql, open, tapped, expectInput } = await setUp(context)
    const { wiretap, kafka } = await tapped()
    const { publisher, numbers } = await open({ kafka, ...(spools && { mysql }) })
    await numbers.send(0, A)
    const cut = wiretap.holdAt(moment, 60_000)
    const sent = upTo(5, 1).map((n) => numbers.send(n, A))
    const held = await cut
    sent.push(numbers.send(6, A))
    held.cut()
    await Promise.all(sent)
    await numbers.send(7, A)
    await publisher.flush()
    await expectInput(upTo(8))
    expect(sumOf(await publisher.metrics(), 'millrace_publisher_records_total')).toBe(8)
  })

  test('spools while Kafka is unreachable, and the next process sends that first', async (context) => {
    const { mysql, open, unreachable, expectInput } = await setUp(context)
    const first = await open({ mysql, kafka: await unreachable() })
    await Promise.all(upTo(3000).map((n) => first.numbers.send(n, A)))
    await first.numbers.send(3000, A)
    await context.expect(first.publisher.flush({ timeout: '1ms' })).rejects.toMatchObject({ code: 'NOT_FLUSHED' })
    await first.publisher.close()
    const [second] = await Promise.all([open({ mysql }), open({ mysql })])
    await second.numbers.send(3001, A)
    await expectInput(upTo(3002))
  })

  test.for(['before-end-txn', 'after-end-txn'])(
    'a drain that dies %s is finished once by another',
    async (moment, context) => {
      const { mysql, open, tapped, expectInput } = await setUp(context)
      const { wiretap, kafka } = await tapped()
      const first = await open({ mysql, kafka })
      const connection = await createConnection(mysql.url)
      const held = wiretap.holdAt(moment, 60_000)
      await connection.beginTransaction()
      for (const n of upTo(5)) await first.numbers.enqueue(connection, n, A)
      await connection.commit()
      await connection.end()
      const frozen = await held
      await first.publisher.close()
      const { publisher, numbers } = await open({ mysql })
      await publisher.flush()
      frozen.resume()
      await numbers.send(5, A)
      await expectInput(upTo(6))
    },
  )

  test("publishes what is enqueued only if the caller's transaction commits", async (context) => {
    const { scene, mysql, open } = await setUp(context)
    const { publisher } = await open({ mysql })
    const texts = publisher.topic(scene.output)
    const pool = createPool(mysqlUrl)
    context.onTestFinished(() => pool.end())
    const connection = await pool.getConnection()
    for (const [text, end] of [
      ['undone', 'rollback'],
      ["'); -- ? \\ :a 🙂", 'commit'],
    ]) {
      await connection.beginTransaction()
      await texts.enqueue(connection, text, { key: text, headers: [['h', text]] })
      await connection[end]()
    }
    connection.release()
    await publisher.flush()
    const text = "'); -- ? \\ :a 🙂"
    expect(await scene.read()).toMatchObject([{ key: text, value: JSON.stringify(text), headers: [['h', text]] }])
    await context.expect(texts.enqueue(pool, 1, A)).rejects.toThrow("the transaction's own connection")
  })

  test('with nowhere to put a record, says so for it and all behind it', async (context) => {
    const { open, unreachable } = await setUp(context)
    const { numbers } = await open({ kafka: await unreachable(), timeout: '1ms', memory: '1MiB' })
    const outcomes = await Promise.allSettled(upTo(2000).map((n) => numbers.send(n, A)))
    expect([...new Set(outcomes.map(({ reason }) => reason?.code))]).toEqual(['NOT_SENT', 'PUBLISHER_FULL'])
  })

  test('refuses a bad record by name, and goes on', async (context) => {
    const { scene, open } = await setUp(context)
    const { publisher } = await open()
    const any = publisher.topic(scene.output)
    const codeOf = (sending) => sending.catch(({ code }) => code)
    expect([
      await codeOf(any.send('x'.repeat(2 ** 21), A)),
      await codeOf(any.send(1)),
      await codeOf(any.send(1, { key: 1.5 })),
      await codeOf(any.send(undefined, A)),
      await codeOf(any.send(1, { ...A, timestamp: Date.now() * 1000 })),
      await codeOf(publisher.topic(topic(`${scene.namespace}-absent`, { value: json() })).send(1, A)),
    ]).toEqual(['OUTPUT_TOO_LARGE', 'BAD_OPTION', 'BAD_KEY', 'NOT_JSON', 'BAD_TIMESTAMP', 'TOPIC_MISSING'])
    await any.send(1, A)
    expect(await scene.values()).toEqual([1])
  })

  test.for([true, false])(
    'waits for the advised rate no longer than its timeout, with a spool: %s',
    async (spools, context) => {
      const { scene, mysql, open } = await setUp(context)
      let asked = 0
      const app = await serveStandIn(0, async () => [
        200,
        JSON.stringify({ [scene.input.name]: { advisedPerSecond: ++asked / 1000 } }),
      ])
      context.onTestFinished(app.close)
      const { numbers } = await open({ advice: { url: app.url }, timeout: '1s', ...(spools && { mysql }) })
      await context.expect.poll(() => asked).toBeGreaterThan(1)
      const outcomes = await Promise.allSettled(upTo(3).map((n) => numbers.send(n, A)))
      expect(outcomes.map(({ reason }) => reason?.code ?? 'ok')).toEqual(
        spools ? ['ok', 'ok', 'ok'] : ['ok', 'NOT_SENT', 'NOT_SENT'],
      )
    },
  )

  test('keeps to its share of the advised rate, until that is lifted', async (context) => {
    const { scene, open } = await setUp(context)
    let [advisedPerSecond, asked, sent] = [40, 0, 0]
    const app = await serveStandIn(0, async () => {
      asked++
      return [200, JSON.stringify({ [scene.input.name]: { advisedPerSecond } })]
    })
    context.onTestFinished(app.close)
    const { numbers } = await open({ advice: { url: app.url, share: 0.5 } })
    await context.expect.poll(() => asked).toBeGreaterThan(1)
    const began = performance.now()
    const all = Promise.all(upTo(20_000).map((n) => numbers.send(n, A).then(() => sent++)))
    await context.expect.poll(() => sent).toBeGreaterThanOrEqual(30)
    expect(sent).toBeLessThanOrEqual(2 + (20 * (performance.now() - began)) / 1000)
    advisedPerSecond = null
    await all
  })
})
