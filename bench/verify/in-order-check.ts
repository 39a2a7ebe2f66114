import type { Total } from '../millrace/in-order.ts'
import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'
import { distinctChanges } from './distinct-changes.ts'

/** Each order's versions come once and in order, with the right totals, up to the first that the input lacks. */
export function inOrderCheck(workload: Workload): Check {
  const orders = new Map<string, { deltas: number[]; last: Total }>()
  for (const { order_id, version, units } of distinctChanges(workload)) {
    const order = orders.get(order_id) ?? { deltas: [], last: { version: 0, units: 0 } }
    order.deltas[version] = units
    orders.set(order_id, order)
  }
  for (const [id, { deltas }] of orders) if (!(1 in deltas)) orders.delete(id)
  return {
    accept(_, key, value) {
      const order = orders.get(key) ?? wrong(`order ${key} has no version left to pass, yet came with ${value}`)
      const version = order.last.version + 1
      order.last = { version, units: order.last.units + order.deltas[version] }
      if (value !== JSON.stringify(order.last))
        wrong(`order ${key} came with ${value}, not ${JSON.stringify(order.last)}`)
      if (!(version + 1 in order.deltas)) orders.delete(key)
      return undefined
    },
    missing: () => (orders.size > 0 ? `${orders.size} orders lack their last total` : undefined),
  }
}
