import { json, topic } from 'millrace'
import { z } from 'zod'

/** A whole snapshot. `erased` asks that the order be removed from the history. */
const order = z.object({
  order_id: z.string().min(1),
  customer_id: z.string().min(1),
  state: z.enum(['ongoing', 'completed', 'cancelled', 'erased']),
  created_at: z.iso.datetime({ offset: true }),
  version_us: z.int(),
})
export type Order = z.infer<typeof order>

export const orders = topic('orders', { value: json(order) })
