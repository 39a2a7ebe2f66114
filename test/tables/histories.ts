import * as fc from 'fast-check'

const SKUS = ['tea', 'rice', 'Rice', 'trà']

/** The history as it happened, and the same events in any order, some more than once. */
function disordered(histories) {
  return histories.chain((ordered) =>
    fc.subarray(ordered).chain((repeats) => {
      const all = [...ordered, ...repeats]
      return fc.record({ ordered: fc.constant(ordered), shuffled: fc.shuffledSubarray(all, { minLength: all.length }) })
    }),
  )
}

const lines = fc.array(fc.record({ sku: fc.constantFrom(...SKUS), quantity: fc.integer({ min: -3, max: 9 }) }), {
  maxLength: 3,
})
const orderLife = fc.record({ changes: fc.array(lines, { minLength: 1, maxLength: 5 }), cancelled: fc.boolean() })

export const inventoryHistories = disordered(
  fc
    .array(orderLife, { minLength: 1, maxLength: 5 })
    .map((lives) =>
      lives.flatMap(({ changes, cancelled }, order) =>
        [
          ...changes.map((add, at) => ({ type: at === 0 ? 'created' : 'updated', add })),
          ...(cancelled ? [{ type: 'cancelled' }] : []),
        ].map((event, at) => ({ order_id: `O${order}`, version: at + 1, ...event })),
      ),
    ),
)

/** Worked out without the topology. */
export function stockAfter(events) {
  const cancelled = new Set(events.filter(({ type }) => type === 'cancelled').map(({ order_id }) => order_id))
  const stock = {}
  for (const { order_id, add = [] } of events) {
    for (const { sku, quantity } of add) stock[sku] = (stock[sku] ?? 0) + (cancelled.has(order_id) ? 0 : quantity)
  }
  return stock
}

const states = fc.array(fc.constantFrom('ongoing', 'completed', 'cancelled', 'erased'), { minLength: 1, maxLength: 5 })

export function orderHistories(now) {
  return disordered(
    fc.array(states, { minLength: 1, maxLength: 6 }).map((lives) =>
      lives.flatMap((life, order) =>
        life.map((state, at) => ({
          order_id: `O${order}`,
          customer_id: `C${order % 2}`,
          state,
          created_at: new Date(now - order * 20 * 86_400_000).toISOString(),
          version_us: now * 1000 + at,
        })),
      ),
    ),
  )
}

export function ordersAfter(snapshots) {
  const latest = [...new Map(snapshots.map((order) => [order.order_id, order])).values()]
  const ongoingOf = (customer) => latest.filter((order) => order.customer_id === customer && order.state === 'ongoing')
  return {
    rows: latest
      .filter(({ state }) => state !== 'erased')
      .map((order) => ({ ...order, created_at: new Date(order.created_at) })),
    ongoing: ['C0', 'C1'].map((customer) =>
      ongoingOf(customer).length > 0 ? ongoingOf(customer).map(({ order_id }) => order_id) : undefined,
    ),
  }
}
