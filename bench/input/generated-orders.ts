import type { Item, TransferRequest } from '../../examples/warehouse/request.ts'
import { draws, type Repeats } from './draws.ts'
import { type Orders, orderId } from './orders.ts'

export interface Shape extends Repeats {
  readonly keys: number
  /** The share of orders that go to the first warehouse, before the rest are spread over all. */
  readonly hotShare: number
}

const SKUS = 5000
const CREATED_AT = new Date(Date.UTC(2027, 0, 1)).toISOString()
const DRAW = { hot: 2, location: 3, id: 4, lines: 5, items: 6 } as const

/** Requests of about 174 bytes, with one to three items, a version, and ids in no sorted order. */
export function generatedOrders(shape: Shape): Orders {
  const { keys, hotShare } = shape
  const { random, below, orderAt } = draws(shape)

  function location(order: number): string {
    return `WH-${random(order, DRAW.hot) < hotShare ? 0 : below(keys, order, DRAW.location)}`
  }

  function request(order: number): TransferRequest & { items: Item[] } {
    const items: Item[] = []
    for (let line = below(3, order, DRAW.lines); line >= 0; line--) {
      const draw = DRAW.items + 2 * line
      items.push({ sku: `SKU-${below(SKUS, order, draw)}`, quantity: 1 + below(8, order, draw + 1) })
    }
    const order_id = orderId(`T${below(2 ** 25, order, DRAW.id).toString(32)}`, order)
    return { order_id, location_id: location(order), items, version: 1 }
  }

  function json(order: number): string {
    return `${JSON.stringify(request(order)).slice(0, -1)},"created_at":"${CREATED_AT}"}`
  }

  return { identity: JSON.stringify(shape), orderAt, json, location, request }
}
