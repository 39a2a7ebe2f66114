import { json, sqlTable, topic } from 'millrace'
import { z } from 'zod'

/** One version of one entity, whole. */
const sync = z.object({
  event_id: z.string().min(1),
  entity_type: z.string().regex(/^\w{1,32}$/),
  entity_id: z.string().min(1).max(64),
  version: z.int().positive(),
  data: z.json(),
})
export type Sync = z.infer<typeof sync>

export interface Receipt {
  readonly event_id: string
  readonly version: number
  readonly receipt: string
}

export const orders = topic('order-sync', { value: json(sync) })
export const reviews = topic('review-sync', { value: json(sync) })
export const receipts = topic('erp-receipts', { value: json<Receipt>() })
export const entities = sqlTable('entity_store', {
  columns: { entity_type: 'varchar(32)', entity_id: 'varchar(64)', version: 'bigint', data: 'json' },
  key: ['entity_type', 'entity_id'],
  version: 'version',
})

export function entityKey({ entity_type, entity_id }: Sync): string {
  return `${entity_type}:${entity_id}`
}
