import { json, sqlTable, store, topic, topology } from 'millrace'
import { z } from 'zod'

const line = z.object({ sku: z.string().min(1).max(64), quantity: z.int32() })
type Line = z.infer<typeof line>

/** A delta: `add` changes what the order reserves, and a cancellation frees all of it. */
const orderEvent = z.object({
  order_id: z.string().min(1),
  version: z.int().positive(),
  type: z.enum(['created', 'updated', 'cancelled']),
  add: z.array(line).default([]),
})
export type OrderEvent = z.infer<typeof orderEvent>

interface Holding {
  readonly held: readonly Line[]
  /** What the order's last event did to the stock. */
  readonly change: readonly Line[]
}

export const events = topic('order-events', { value: json(orderEvent) })
export const holdings = store<Holding>('holdings', { retention: '90d' })
export const reserved = store<number>('reserved')
export const stock = sqlTable('reserved_stock', { columns: { sku: 'varchar(64)', reserved: 'bigint' }, key: ['sku'] })

function apply({ held }: Holding, { type, add }: OrderEvent): Holding {
  const change = type === 'cancelled' ? held.map(({ sku, quantity }) => ({ sku, quantity: 0 - quantity })) : add
  const totals = new Map<string, number>()
  for (const { sku, quantity } of [...held, ...change]) totals.set(sku, (totals.get(sku) ?? 0) + quantity)
  return { change, held: [...totals].flatMap(([sku, quantity]) => (quantity === 0 ? [] : { sku, quantity })) }
}

export default topology('inventory', (builder) => {
  builder
    .stream(events, { onError: 'hold-key' })
    .groupBy('by-order', (event) => event.order_id)
    .inOrder('order-versions', { version: (event) => event.version, contiguous: { maxWait: '10m' } })
    .aggregate(holdings, () => ({ held: [], change: [] }), apply)
    .toStream()
    .flatMapValues(({ change }) => change)
    .groupBy('by-sku', ({ sku }) => sku)
    .aggregate(
      reserved,
      () => 0,
      (total, { quantity }) => total + quantity,
    )
    .toStream()
    .mapValues((total, sku) => ({ sku, reserved: total }))
    .to(stock)
})
