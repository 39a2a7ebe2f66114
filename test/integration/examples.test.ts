import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import inventory, { events, holdings, stock } from '../../examples/inventory/topology.ts'
import orderHistory, { history } from '../../examples/order-history/history.ts'
import ongoingOrders, { ongoing } from '../../examples/order-history/ongoing.ts'
import { orders } from '../../examples/order-history/orders.ts'
import { createStatement } from '../../state/mysql/tables/check-table.ts'
import { launch } from '../support/deployment.ts'
import { sqlSession } from '../support/mysql-apps.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { inventoryHistories, orderHistories, ordersAfter, stockAfter } from '../tables/histories.ts'

const RUNS = { numRuns: 40 }

/** Every run of a property has its own prefix. */
async function setUp(context, table, topic, ...jobs) {
  const scene = await Scene.create(context)
  await scene.createTopic(topic.name, 2)
  context.onTestFinished(() => scene.deleteTopic(topic.name))
  const sql = await sqlSession(scene.env.MYSQL_URL)
  await sql(createStatement(table))
  const apps = await Promise.all(jobs.map((job) => scene.start(job)))
  let [sent, runs] = [0, 0]

  /** Some share a checkpoint, and some do not. */
  async function feed(values) {
    for (let at = 0; at < values.length; at += 3) await scene.send(values.slice(at, at + 3), at % 2, topic.name)
    sent += values.length
    for (const app of apps) {
      const done = async () => {
        const { steps, inputs, imbalances } = await app.admin.reconcile()
        const passed = (name) => steps.find(({ step }) => step === name).passed
        const moved = steps
          .filter(({ step }) => step.endsWith('#write'))
          .every(({ step, passed: n }) => passed(step.split('#')[0]) === n)
        return { read: inputs[0].read, moved, imbalances }
      }
      await expect.poll(done, { interval: 20 }).toEqual({ read: sent, moved: true, imbalances: [] })
    }
  }
  return { scene, sql, apps, feed, nextPrefix: () => `${++runs}-` }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('on real servers', () => {
  test('inventory ends the same however its events are shuffled and repeated', async (context) => {
    const {
      sql,
      apps: [app],
      feed,
      nextPrefix,
    } = await setUp(context, stock, events, inventory)
    async function run(values) {
      const prefix = nextPrefix()
      const own = ({ sku, quantity }) => ({ sku: prefix + sku, quantity })
      await feed(values.map((event) => ({ ...event, order_id: prefix + event.order_id, add: event.add?.map(own) })))
      const rows = await sql(`SELECT CONCAT(sku, ' ', reserved) FROM reserved_stock WHERE sku LIKE '${prefix}%'`)
      const kept = await Promise.all([0, 1, 2, 3, 4].map((order) => app.admin.get(holdings, `${prefix}O${order}`)))
      return {
        stock: Object.fromEntries(
          rows.map((row) => row.slice(prefix.length).split(' ')).map(([sku, n]) => [sku, Number(n)]),
        ),
        holdings: JSON.stringify(kept).replaceAll(`"${prefix}`, '"'),
      }
    }
    await fc.assert(
      fc.asyncProperty(inventoryHistories, async ({ ordered, shuffled }) => {
        const result = await run(shuffled)
        expect(result).toEqual(await run(ordered))
        expect(result.stock).toEqual(stockAfter(ordered))
      }),
      RUNS,
    )
  })

  test('the order history and its index do too, and the index is read with no app running', async (context) => {
    const { scene, sql, apps, feed, nextPrefix } = await setUp(context, history, orders, orderHistory, ongoingOrders)
    await fc.assert(
      fc.asyncProperty(orderHistories(Date.now()), async ({ ordered, shuffled }) => {
        const prefix = nextPrefix()
        await feed(
          shuffled.map((order) => ({
            ...order,
            order_id: prefix + order.order_id,
            customer_id: prefix + order.customer_id,
          })),
        )
        const expected = ordersAfter(ordered)
        const text = ({ order_id, state, created_at, version_us }) =>
          `${prefix}${order_id} ${state} ${created_at.toISOString()} ${version_us}`
        expect(
          await sql(`SELECT CONCAT_WS(' ', order_id, state, CONCAT(REPLACE(created_at, ' ', 'T'), 'Z'), version_us)
            FROM order_history WHERE order_id LIKE '${prefix}%' ORDER BY order_id`),
        ).toEqual(expected.rows.map(text))
        expect(
          await Promise.all(['C0', 'C1'].map((customer) => apps[1].admin.get(ongoing, prefix + customer))),
        ).toEqual(expected.ongoing.map((ids) => ids?.map((id) => prefix + id)))
      }),
      RUNS,
    )

    await feed([
      { order_id: 'last', customer_id: 'Hà', state: 'ongoing', created_at: new Date().toISOString(), version_us: 1 },
    ])
    await Promise.all(apps.map((app) => app.stop()))
    const { KAFKA_BROKERS: _brokers, ...env } = scene.env
    const query = launch('scripts/with-node', ['examples/order-history/query.ts', 'Hà'], env)
    expect([await query.ended, query.output()]).toEqual([0, '["last"]\n'])
  })
})
