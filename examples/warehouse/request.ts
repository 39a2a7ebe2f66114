import { z } from 'zod'

const MAX_LOCATION_BYTES = 1024
const ID_RULE = 'must be a non-empty string, or an integer below 2^53'
const LOCATION_RULE = `must be a non-empty string of at most ${MAX_LOCATION_BYTES} bytes, or an integer below 2^53`
const QUANTITY_RULE = 'must be a positive integer below 2^53'
const VERSION_RULE = 'must be an integer from 0, below 2^53'

function isId(given: unknown): given is string | number {
  return typeof given === 'string' ? given !== '' && given.isWellFormed() : Number.isSafeInteger(given)
}

/** State is kept under the location, so it must fit in a key. A character is three bytes at most. */
function isLocation(given: unknown): boolean {
  if (typeof given !== 'string' || given.length * 3 <= MAX_LOCATION_BYTES) return isId(given)
  return isId(given) && Buffer.byteLength(given) <= MAX_LOCATION_BYTES
}

const id = z.custom<string | number>(isId, ID_RULE).transform(String)

const fields = z.object({
  order_id: id,
  location_id: z.custom<string | number>(isLocation, LOCATION_RULE).transform(String),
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

const normalised = fields
  .refine(({ items, cancelled }) => cancelled || items?.length, {
    path: ['items'],
    message: 'must hold at least one item',
  })
  .transform(({ order_id, location_id, items, version, cancelled }) => {
    const request: TransferRequest = { order_id, location_id }
    if (items) request.items = items
    if (version != null) request.version = version
    if (cancelled != null) request.cancelled = cancelled
    return request
  })

/** Ids come out as strings, and nulls and unknown fields are left out. Compiling makes it four times as fast. */
export const transferRequest = z.compile(normalised)
