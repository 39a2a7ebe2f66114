import { isDeepStrictEqual } from 'node:util'
import type { Amendment, Batch, Item, Parsed, Request, Violation } from './evidence.ts'

export type Change = Parsed<Request>

/** The requests of one order that count, oldest first. Each has a higher version than all before it. */
export type History = readonly Change[]

/** How an order came to be in its batch. */
export interface Shipment {
  /** Gave the order its place. */
  readonly joined: Change
  /** Gave it its items. */
  readonly shipped: Change
}

export interface Orders {
  readonly histories: ReadonlyMap<string, History>
  readonly duplicates: number
  readonly stale: number
}

export function orderName(location: string, order: string): string {
  return `${location}/${order}`
}

/** An order's requests must share a partition. An order with no version may be repeated, but never edited. */
export function readOrders(requests: readonly Change[]): Orders {
  const histories = new Map<string, Change[]>()
  let [duplicates, stale] = [0, 0]
  for (const request of requests) {
    const { location_id, order_id, version = 0 } = request.body
    const name = orderName(location_id, order_id)
    const history = histories.get(name) ?? []
    histories.set(name, history)
    const highest = history.length === 0 ? -1 : (history.at(-1)!.body.version ?? 0)
    if (version > highest) history.push(request)
    else if (version === highest) duplicates++
    else stale++
  }
  return { histories, duplicates, stale }
}

/** The changes that put an order into an open batch, whether or not it stayed there. */
export function joinsOf(history: History): Change[] {
  return history.filter(({ body }, at) => !body.cancelled && (at === 0 || history[at - 1].body.cancelled))
}

/**
 * Timing decides where in an order's history its batch is sealed. Whatever the place, the batch has the order as it
 * then stood, and each later change is one amendment. Returns the shipments by order name.
 */
export function checkOrders(
  { histories }: Orders,
  batches: readonly Batch[],
  amendments: readonly Amendment[],
  violations: Violation[],
): Map<string, Shipment> {
  const report = (kind: Violation['kind'], message: string) => violations.push({ kind, message })
  const carriers = Map.groupBy(
    batches.flatMap(({ batch_id, location_id, order_ids }) =>
      order_ids.map((id) => ({ batch_id, name: orderName(location_id, id) })),
    ),
    ({ name }) => name,
  )
  const amended = Map.groupBy(amendments, ({ location_id, order_id }) => orderName(location_id, order_id))
  for (const name of new Set([...carriers.keys(), ...amended.keys()])) {
    if (!histories.has(name)) report('wrong', `Order ${name} was sent on, but never requested`)
  }

  const shipments = new Map<string, Shipment>()
  for (const [name, history] of histories) {
    const ids = (carriers.get(name) ?? []).map(({ batch_id }) => batch_id)
    const late = amended.get(name) ?? []
    const sealedAfter = history.length - late.length
    if (ids.length > 1) report('repeated', `Order ${name} is in batches ${ids.join(', ')}`)
    else if (ids.length === 0) {
      if (late.length > 0 || !history.at(-1)!.body.cancelled) report('lost', `Order ${name} is in no batch`)
    } else if (sealedAfter < 1 || new Set(late.map(({ request }) => request.version)).size < late.length) {
      report('repeated', `Order ${name} has an amendment too many`)
    } else if (history[sealedAfter - 1].body.cancelled) {
      report('lost', `Order ${name} is in batch ${ids[0]}, and its cancellation is in no amendment`)
    } else {
      const expected = late.map((_, at) => [ids[0], history[sealedAfter + at - 1].body, history[sealedAfter + at].body])
      const actual = late.map(({ batch_id, previous, request }) => [batch_id, previous, request])
      if (!isDeepStrictEqual(actual, expected)) {
        report('wrong', `The amendments of order ${name} are not its last changes, in order, against batch ${ids[0]}`)
      }
      const before = history.slice(0, sealedAfter)
      shipments.set(name, { joined: joinsOf(before).at(-1)!, shipped: before.at(-1)! })
    }
  }

  for (const { batch_id, location_id, order_ids, items } of batches) {
    const carried = order_ids.map((id) => shipments.get(orderName(location_id, id)))
    if (carried.includes(undefined)) continue
    const expected = sum(carried.flatMap((shipment) => shipment!.shipped.body.items!))
    if (isDeepStrictEqual(items, expected)) continue
    report('wrong', `Batch ${batch_id} sums to ${JSON.stringify(items)}, not ${JSON.stringify(expected)}`)
  }
  return shipments
}

function sum(items: readonly Item[]): Item[] {
  const totals = new Map<string, number>()
  for (const { sku, quantity } of items) totals.set(sku, (totals.get(sku) ?? 0) + quantity)
  return Array.from(totals, ([sku, quantity]) => ({ sku, quantity }))
}
