import { z } from 'zod'

const ID_RULE = 'must be a non-empty string, or an integer below 2^53'
const QUANTITY_RULE = 'must be a positive integer below 2^53'
const VERSION_RULE = 'must be an integer from 0, below 2^53'

const id = z.custom<string | number>(
  (given) => (typeof given === 'string' ? given !== '' && given.isWellFormed() : Number.isSafeInteger(given)),
  ID_RULE,
)

const fields = z.object({
  order_id: id,
  location_id: id,
  items: z.array(z.object({ sku: id, quantity: z.int(QUANTITY_RULE).min(1, QUANTITY_RULE) })).nullish(),
  version: z.int(VERSION_RULE).min(0, VERSION_RULE).nullish(),
  cancelled: z.boolean().nullish(),
})

export interface Item {
  sku: string
  quantity: number
}

export interface TransferRequest {
  order_id: string
  location_id: string
  /** Absent only from a cancellation. */
  items?: Item[]
  version?: number
  cancelled?: boolean
}

/** Ids come out as strings, and nulls and unknown fields are left out. */
export const transferRequest = fields
  .refine(({ items, cancelled }) => cancelled || items?.length, {
    path: ['items'],
    message: 'must hold at least one item',
  })
  .transform(({ order_id, location_id, items, version, cancelled }) => {
    const request: TransferRequest = { order_id: String(order_id), location_id: String(location_id) }
    if (items) request.items = items.map(({ sku, quantity }) => ({ sku: String(sku), quantity }))
    if (version != null) request.version = version
    if (cancelled != null) request.cancelled = cancelled
    return request
  })
