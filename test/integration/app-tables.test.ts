import { describe, expect, test } from 'vitest'
import { json, sqlTable, topic, topology } from '../../index.ts'
import { createStatement } from '../../state/mysql/tables/check-table.ts'
import { sqlSession } from '../support/mysql-apps.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

const items = sqlTable('items', { columns: { id: 'int', n: 'int' }, key: ['id'], version: 'n' })

/** One stage writes the table, and another copies a topic. */
async function setUp(context, table = items) {
  const scene = await Scene.create(context, 2)
  const rows = topic(`${scene.namespace}-rows`, { value: json(), partitioner: 'java' })
  const deadLetterTopic = `${scene.namespace}-dead`
  await Promise.all([scene.createTopic(rows.name, 2), scene.createTopic(deadLetterTopic)])
  const sql = await sqlSession(scene.env.MYSQL_URL)
  await sql(createStatement(table))
  await sql('ALTER TABLE items ADD CONSTRAINT positive CHECK (n >= 0)')
  const define = (builder) => {
    builder.stream(rows).groupByKey().to(table)
    builder.stream(scene.input).to(scene.output)
  }
  const app = await scene.start(topology('job', define, { deadLetterTopic }))
  const expectRows = (...expected) =>
    expect.poll(() => sql("SELECT CONCAT(id, ':', n) FROM items ORDER BY id")).toEqual(expected)
  return {
    scene,
    sql,
    app,
    deadLetterTopic,
    expectRows,
    send: (values, partition = 0) => scene.send(values, partition, rows.name),
  }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('an app that writes a table', () => {
  test('dead-letters exactly the one refused row of 10,000, and redrives it once the table takes it', async (context) => {
    const { scene, sql, app, send, deadLetterTopic } = await setUp(context)
    await send(Array.from({ length: 10_000 }, (_, id) => ({ id, n: id === 6789 ? -1 : 1 })))
    await scene.expectOutputs([{ id: 6789, n: -1 }], deadLetterTopic)
    await expect.poll(() => sql('SELECT COUNT(*) FROM items')).toEqual(['9999'])
    expect(await Array.fromAsync(app.admin.deadLetters())).toMatchObject([
      { code: 'ROW_REFUSED', error: expect.stringContaining('positive') },
    ])
    await sql('ALTER TABLE items DROP CHECK positive')
    expect(await app.admin.redrive({})).toMatchObject({ redriven: 1 })
    expect(await sql('SELECT COUNT(*) FROM items')).toEqual(['10000'])
    expect((await app.admin.reconcile()).imbalances).toEqual([])
    await expect
      .poll(async () => sumOf(await app.metrics(), 'millrace_records_passed_total', 'step="items#1"'))
      .toBe(10_000)
    expect(sumOf(await app.metrics(), 'millrace_records_redriven_total')).toBe(1)
  })

  test('with no version, a later row supersedes the dead letter of an earlier one', async (context) => {
    const table = sqlTable('items', { columns: { id: 'varchar(4)', n: 'int' }, key: ['id'] })
    const { app, send, expectRows } = await setUp(context, table)
    const states = async () =>
      (await Array.fromAsync(app.admin.deadLetters({ states: ['open', 'superseded'] }))).map(({ state }) => state)
    await send([{ id: 'a', n: -1 }])
    await expect.poll(states).toEqual(['open'])
    await send([{ id: 'a', n: 5 }])
    await expectRows('a:5')
    expect(await states()).toEqual(['superseded'])
  })

  test.for([
    ['a lock on the table', 'LOCK TABLES items READ', 'UNLOCK TABLES', 'holds a lock on table "items"'],
    ['the loss of the table', 'RENAME TABLE items TO away', 'RENAME TABLE away TO items', 'ER_NO_SUCH_TABLE'],
  ])('%s parks its tasks, and no others', async ([, harm, heal, problem], context) => {
    const { scene, sql, app, send, expectRows } = await setUp(context)
    await scene.expectReady(app)
    await sql(harm)
    await send([{ id: 1, n: 1 }], 0)
    await send([{ id: 2, n: 1 }], 1)
    await scene.expectProblem(app, problem, 2)
    await scene.send([7])
    await scene.expectOutputs([7])
    await sql(heal)
    await expectRows('1:1', '2:1')
    await scene.expectReady(app)
    const { steps, imbalances } = await app.admin.reconcile()
    expect([steps.find(({ step }) => step === 'items#1'), imbalances]).toMatchObject([{ in: 2, passed: 2 }, []])
  })

  test('a locked row parks only the task that needs it', async (context) => {
    const { scene, app, send, expectRows } = await setUp(context)
    const other = await sqlSession(scene.env.MYSQL_URL)
    await other('BEGIN')
    await other('INSERT INTO items VALUES (1, 0)')
    await send([{ id: 1, n: 1 }], 0)
    await scene.expectProblem(app, 'holds a lock')
    await send([{ id: 2, n: 1 }], 1)
    await expectRows('2:1')
    await other('COMMIT')
    await expectRows('1:1', '2:1')
  })

  test('a lock on many rows makes the checkpoint wait once, not once for each task', async (context) => {
    const { scene, app, send, expectRows } = await setUp(context)
    const other = await sqlSession(scene.env.MYSQL_URL)
    await other('BEGIN')
    await other('SELECT * FROM items FOR SHARE')
    await send([{ id: 1, n: 1 }], 0)
    await scene.expectProblem(app, 'holds a lock')
    const slow = async () => {
      const [all, quick] = ['+Inf', '1'].map((le) => [`le="${le}"`, 'phase="mysql"'])
      const metrics = await app.metrics()
      return (
        sumOf(metrics, 'millrace_checkpoint_phase_seconds_bucket', ...all) -
        sumOf(metrics, 'millrace_checkpoint_phase_seconds_bucket', ...quick)
      )
    }
    await send([{ id: 2, n: 1 }], 1)
    await scene.expectProblem(app, 'holds a lock', 2)
    expect(await slow()).toBe(1)
    await other('COMMIT')
    await expectRows('1:1', '2:1')
  })

  test("writes times in UTC, whatever the host's zone", async (context) => {
    const scene = await Scene.create(context)
    await scene.createTopic('orders')
    context.onTestFinished(() => scene.deleteTopic('orders'))
    const run = () => scene.launch(['run', 'examples/order-history/history.ts'], { TZ: 'Pacific/Kiritimati' })
    const refused = run()
    expect(await refused.status).toBe(1)
    const sql = await sqlSession(scene.env.MYSQL_URL)
    await sql(/CREATE TABLE[^;]*/.exec(refused.output())[0])
    run()
    const today = new Date().toISOString().slice(0, 10)
    await scene.send(
      [{ order_id: 'A', customer_id: 'C', state: 'ongoing', created_at: `${today}T16:30:00+07:00`, version_us: 1 }],
      0,
      'orders',
    )
    await expect
      .poll(() => sql('SELECT CAST(created_at AS CHAR) FROM order_history'))
      .toEqual([`${today} 09:30:00.000`])
  })
})
