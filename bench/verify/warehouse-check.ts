import type { Item } from '../../examples/warehouse/request.ts'
import type { TransferBatch } from '../../examples/warehouse/topics.ts'
import { orderNumber } from '../input/orders.ts'
import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'

function addTo(totals: Map<string, number>, items: readonly Item[] = []): void {
  for (const { sku, quantity } of items) totals.set(sku, (totals.get(sku) ?? 0) + quantity)
}

/** Each valid order is in exactly one batch of its warehouse, with the right sums; each invalid one is dead-lettered. */
export function warehouseCheck({ orders, history, events, maxSize }: Workload): Check {
  const awaited = new Uint8Array(history + events)
  const batchIds = new Set<string>()
  let ordersLeft = 0
  let deadLettersLeft = 0
  for (let event = 0; event < awaited.length; event++) {
    const request = orders.request(orders.orderAt(event))
    if (!request) deadLettersLeft++
    else if (orders.orderAt(event) === event && !request.cancelled) {
      awaited[event] = 1
      ordersLeft++
    }
  }

  function acceptBatch(key: string, { batch_id, location_id, order_ids, items, reason }: TransferBatch): number {
    if (batchIds.has(batch_id)) wrong(`batch ${batch_id} came twice`)
    batchIds.add(batch_id)
    if (key !== location_id) wrong(`batch ${batch_id} of ${location_id} has key ${key}`)
    const size = order_ids.length
    if (size === 0 || size > maxSize || (reason === 'max-size' && size < maxSize))
      wrong(`batch ${batch_id}, sealed for ${reason}, has ${size} orders`)

    const totals = new Map<string, number>()
    for (const id of order_ids) {
      const order = orderNumber(id)
      const request = awaited[order] ? orders.request(order) : undefined
      if (request?.order_id !== id) wrong(`order ${id} came twice, or should not have come`)
      if (request.location_id !== location_id) wrong(`order ${id} of ${request.location_id} went to ${location_id}`)
      awaited[order] = 0
      ordersLeft--
      addTo(totals, request.items)
    }
    const sums = Array.from(totals, ([sku, quantity]) => ({ sku, quantity }))
    if (JSON.stringify(sums) !== JSON.stringify(items)) wrong(`the items of batch ${batch_id} are not its orders' sums`)
    return orderNumber(order_ids[0])
  }

  return {
    accept(output, key, value) {
      if (output === 'batches') return acceptBatch(key, JSON.parse(value))
      if (output === 'dead-letters' && deadLettersLeft-- > 0) return undefined
      return wrong(`the ${output} topic has one record too many: ${value}`)
    },
    missing: () =>
      ordersLeft + deadLettersLeft > 0
        ? `${ordersLeft} orders and ${deadLettersLeft} dead letters are missing`
        : undefined,
  }
}
