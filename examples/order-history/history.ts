import { sqlTable, topology } from 'millrace'
import { orders } from './orders.ts'

export const history = sqlTable('order_history', {
  columns: {
    order_id: 'varchar(64)',
    created_at: 'datetime(3)',
    customer_id: 'varchar(64)',
    state: 'varchar(16)',
    version_us: 'bigint',
  },
  key: ['order_id', 'created_at'],
  version: 'version_us',
  partitions: { by: 'created_at', every: 'month', keep: 6 },
})

/** It keeps no state: the table's version column puts the snapshots in order. */
export default topology('order-history', (builder) => {
  builder
    .stream(orders)
    .mapValues((order) => ({ ...order, created_at: new Date(order.created_at) }))
    .mapValues((row) => (row.state === 'erased' ? history.delete(row) : row))
    .to(history)
})
