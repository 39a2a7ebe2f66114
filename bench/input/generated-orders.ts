import type { Item, TransferRequest } from '../../examples/warehouse/request.ts'
import { type Orders, orderId } from './orders.ts'

export interface Shape {
  readonly seed: number
  readonly keys: number
  /** The share of orders that go to the first warehouse, before the rest are spread over all. */
  readonly hotShare: number
  /** The share of events that repeat a recent one. */
  readonly duplicateShare: number
  /** From this event on, every other one repeats an order from before it. */
  readonly replayFrom?: number
}

const DUPLICATE_REACH = 10_000
const SKUS = 5000
const CREATED_AT = new Date(Date.UTC(2027, 0, 1)).toISOString()
const DRAW = { duplicate: 0, earlier: 1, hot: 2, location: 3, id: 4, lines: 5, items: 6 } as const

/** MurmurHash3's finalizer. */
function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b)
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35)
  return (second ^ (second >>> 16)) >>> 0
}

/** Requests of about 174 bytes, with one to three items, a version, and ids in no sorted order. */
export function generatedOrders(shape: Shape): Orders {
  const { seed, keys, hotShare, duplicateShare, replayFrom = Infinity } = shape
  const salt = mix(seed)
  const random = (at: number, draw: number): number => mix(mix(at ^ salt) + Math.imul(draw + 1, 0x9e3779b9)) / 2 ** 32
  const below = (limit: number, at: number, draw: number): number => Math.floor(random(at, draw) * limit)

  function orderAt(event: number): number {
    if (event >= replayFrom && event % 2 === 1) return orderAt(below(replayFrom, event, DRAW.earlier))
    if (event === 0 || random(event, DRAW.duplicate) >= duplicateShare) return event
    return orderAt(event - 1 - below(Math.min(event, DUPLICATE_REACH), event, DRAW.earlier))
  }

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
