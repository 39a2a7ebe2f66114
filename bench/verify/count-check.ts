import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'

/** Each key's counts rise, and end at its number of events. */
export function countCheck({ orders, history, events }: Workload): Check {
  const unfinished = new Map<string, { total: number; seen: number }>()
  for (let event = 0; event < history + events; event++) {
    const key = orders.location(orders.orderAt(event))
    const counts = unfinished.get(key)
    if (counts) counts.total++
    else unfinished.set(key, { total: 1, seen: 0 })
  }
  return {
    accept(_, key, value) {
      const count = Number(value)
      const counts = unfinished.get(key) ?? wrong(`key ${key} has no events left to count, yet came with ${value}`)
      if (!(count > counts.seen && count <= counts.total))
        wrong(`key ${key}, which has ${counts.total} events, went from ${counts.seen} to ${value}`)
      counts.seen = count
      if (count === counts.total) unfinished.delete(key)
      return undefined
    },
    missing: () => (unfinished.size > 0 ? `${unfinished.size} keys lack their last count` : undefined),
  }
}
