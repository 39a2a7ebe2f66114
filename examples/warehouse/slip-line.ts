import type { TransferAmendment, TransferBatch } from './topics.ts'

/** One line for a terminal. */
export function slipLine(slip: TransferBatch | TransferAmendment): string {
  const location = slip.location_id.padEnd(5)
  if ('amendment_id' in slip) {
    const change = slip.request.cancelled ? 'cancelled' : 'edited'
    return `${''.padEnd(8)}  ${location}  amendment  order ${slip.order_id} ${change} after batch ${slip.batch_id.slice(0, 8)}`
  }
  const { flushed_at, reason, order_ids, items, batch_id } = slip
  const units = items.reduce((sum, { quantity }) => sum + quantity, 0)
  const counts = Object.entries({ orders: order_ids.length, SKUs: items.length, units })
  const sizes = counts.map(([name, count]) => `${name} ${String(count).padEnd(4)}`).join(' ')
  return `${flushed_at.slice(11, 19)}  ${location}  ${reason.padEnd(9)}  ${sizes} batch ${batch_id.slice(0, 8)}`
}
