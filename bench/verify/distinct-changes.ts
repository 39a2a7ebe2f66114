import type { OrderChange } from '../changes/change.ts'
import type { Workload } from '../workloads.ts'

/** The input as it was produced, less its repeats. */
export function* distinctChanges({ orders, history, events }: Workload): Iterable<OrderChange> {
  for (let event = 0; event < history + events; event++) {
    if (orders.orderAt(event) === event) yield JSON.parse(orders.json(event))
  }
}
