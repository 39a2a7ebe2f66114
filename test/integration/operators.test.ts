import { json, store, topic, topology } from 'millrace'
import { describe, test } from 'vitest'
import { randomRecords } from '../differential/histories.ts'
import { MIXABLE, mixedJob, outcomeOf, undisturbedOutcome } from '../differential/mixed-job.ts'
import { Dice } from '../simulation/dice.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

function send(scene: Scene, name: string, records) {
  const messages = records.map(({ key, value, ts = Date.now(), partition = 0 }) => ({
    topic: name,
    partition,
    key: key === null ? undefined : Buffer.from(key),
    value: Buffer.from(JSON.stringify(value)),
    timestamp: BigInt(ts),
  }))
  return scene.producer.send({ messages, acks: -1 })
}

describe.skipIf(!kafkaBrokers || !mysqlUrl).concurrent('tables, windows and joins', () => {
  test('give the results that they give in memory, through restarts', async (context) => {
    const scene = await Scene.create(context)
    // The long grace keeps more rows for a key than one read brings.
    const sizes = { size: 9, advance: 4, grace: 400, before: 3, after: 6 }
    const mixed = mixedJob(MIXABLE, sizes, { input: scene.input.name, output: scene.output.name })
    const start = Date.now() - 60_000
    const records = randomRecords(new Dice(1), 240).map((record) => ({ ...record, ts: start + record.ts }))
    for (let sent = 80; sent <= records.length; sent += 80) {
      await send(
        scene,
        scene.input.name,
        records.slice(sent - 80, sent).map(({ side, value, ...rest }) => ({ ...rest, value: { side, value } })),
      )
      const expected = await undisturbedOutcome(mixed, records.slice(0, sent))
      const app = await scene.start(mixed.job)
      await context.expect.poll(async () => outcomeOf(await scene.values()), { interval: 500 }).toEqual(expected)
      await app.stop()
    }
  })

  test('a global join waits for its table, which is read whole whatever the start', async (context) => {
    const scene = await Scene.create(context)
    const prices = topic(`${scene.namespace}-prices`, { value: json() })
    await scene.createTopic(prices.name, 2)
    const updates = Array.from({ length: 20_000 }, (_, value) => ({
      key: 'ad'[value % 2],
      partition: value % 2,
      value,
    }))
    await send(scene, prices.name, updates)
    const since = new Date(Date.now() + 1)
    await send(
      scene,
      scene.input.name,
      ['a', 'd', 'z'].map((value) => ({ key: null, value, ts: since.getTime() })),
    )
    const job = topology('job', (builder) =>
      builder
        .stream(scene.input)
        .leftJoinGlobal(builder.globalTable(prices, store('prices')), String, (_, price) => price ?? null)
        .to(scene.output),
    )
    await scene.start(job, { MILLRACE_START: since.toISOString() })
    await scene.expectOutputs([19_998, 19_999, null])
  })
})
