import { z } from 'zod'

/** One version of an order. What only the table refuses, a long `note` or no `units`, is valid here. */
export const orderChange = z.compile(
  z.object({
    event_id: z.string().min(1).max(64),
    order_id: z.string().min(1).max(64),
    version: z.int().min(1),
    state: z.enum(['created', 'paid', 'packed', 'shipped']),
    units: z.int32(),
    note: z.string(),
    changed_ms: z.int(),
  }),
)
export type OrderChange = z.infer<typeof orderChange>
