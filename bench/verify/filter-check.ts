import { orderNumber } from '../input/orders.ts'
import { sum } from '../measure/statistics.ts'
import type { Summary } from '../millrace/filter.ts'
import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'

/** Each event that passes the filter comes out once, with the right total. */
export function filterCheck({ orders, history, events }: Workload): Check {
  const awaited = new Uint32Array(history + events)
  let left = 0
  for (let event = 0; event < awaited.length; event++) {
    const order = orders.orderAt(event)
    if ((orders.request(order)?.items?.[0].quantity ?? 1) % 2 === 1) continue
    awaited[order]++
    left++
  }
  return {
    accept(_, key, value) {
      const { order_id, location_id, units }: Summary = JSON.parse(value)
      const order = orderNumber(order_id)
      const request = awaited[order] ? orders.request(order) : undefined
      if (request?.order_id !== order_id) wrong(`order ${order_id} came too often, or should not have come`)
      const total = sum(request.items?.map(({ quantity }) => quantity) ?? [])
      if (units !== total || location_id !== request.location_id || key !== location_id)
        wrong(`${value} under key ${key} should have ${total} units for ${request.location_id}`)
      awaited[order]--
      left--
      return order
    },
    missing: () => (left > 0 ? `${left} records are missing` : undefined),
  }
}
