import { store, topology } from 'millrace'
import { orders } from './orders.ts'

/** By customer. One with no ongoing order has no row. */
export const ongoing = store<string[]>('ongoing')

/** An app of its own, so that a locked history table cannot hold the index up. */
export default topology('ongoing-orders', (builder) => {
  builder
    .stream(orders)
    .groupBy('by-order', (order) => order.order_id)
    .inOrder('versions', { version: (order) => order.version_us })
    .groupBy('by-customer', (order) => order.customer_id)
    .aggregate(
      ongoing,
      () => [],
      (ids, { order_id, state }) => {
        const others = ids.filter((id) => id !== order_id)
        if (state === 'ongoing') return [...others, order_id].sort()
        return others.length > 0 ? others : null
      },
    )
})
