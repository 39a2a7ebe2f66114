import { orderNumber } from '../input/orders.ts'
import { BAD_KEY, type Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'

/** Each key's results are those of its events, in order. A bad key has none. */
export function callsCheck({ orders, history, events, badKey }: Workload): Check {
  let left = history + events
  const lastFirst = Array.from({ length: left }, (_, at) => orders.orderAt(left - 1 - at))
  const due = Map.groupBy(lastFirst, (order) => orders.location(order))
  if (badKey) left -= due.get(BAD_KEY)?.splice(0).length ?? 0
  return {
    accept(_, key, value) {
      const next = due.get(key)?.pop()
      if (next !== orderNumber(value)) wrong(`key ${key} gave ${value} where order number ${next} was next`)
      left--
      return next
    },
    missing: () => (left > 0 ? `${left} results are missing` : undefined),
  }
}
