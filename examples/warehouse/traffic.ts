import { hash } from 'node:crypto'
import type { Item, TransferRequest } from './request.ts'

export interface Arrival {
  /** Since the arrival before it. */
  readonly afterMs: number
  readonly request: TransferRequest
}

export interface TrafficOptions {
  /** Equal seeds give equal traffic. */
  readonly seed: string
  readonly meanGapMs: number
}

/** From busy to quiet, so that some batches never go idle and others soon do. */
const WAREHOUSES = ['WH-42', 'WH-7', 'WH-13', 'WH-88', 'WH-5']
const SKUS = 12
/** Only this many of the latest orders are resent, edited or cancelled. */
const RECENT = 30

/** Endless requests at random intervals: new orders, and one in ten a resend, an edit or a cancellation. */
export function* traffic({ seed, meanGapMs }: TrafficOptions): Generator<Arrival, never> {
  let draws = 0
  let orders = 0
  const recent: TransferRequest[] = []
  const random = (): number => hash('sha256', `${seed} ${draws++}`, 'buffer').readUInt32BE() / 2 ** 32
  const below = (limit: number): number => Math.floor(random() * limit)
  const items = (): Item[] =>
    Array.from({ length: 1 + below(3) }, () => ({ sku: `S${1 + below(SKUS)}`, quantity: 1 + below(5) }))

  function newOrder(): TransferRequest {
    const location_id = WAREHOUSES[Math.floor(random() ** 3 * WAREHOUSES.length)]
    const request = { order_id: `A${String(++orders).padStart(4, '0')}`, location_id, items: items(), version: 1 }
    if (recent.push(request) > RECENT) recent.shift()
    return request
  }

  function sameOrderAgain(): TransferRequest {
    const at = below(recent.length)
    const { order_id, location_id, version = 0 } = recent[at]
    const kind = random()
    if (kind < 0.4) return recent[at]
    const change = kind < 0.8 ? { items: items() } : { cancelled: true }
    recent[at] = { order_id, location_id, version: version + 1, ...change }
    return recent[at]
  }

  for (;;) {
    const afterMs = Math.ceil(-meanGapMs * Math.log(1 - random())) || 1
    yield { afterMs, request: orders > 0 && random() < 0.1 ? sameOrderAgain() : newOrder() }
  }
}
