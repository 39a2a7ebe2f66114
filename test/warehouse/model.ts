import type { TransferRequest } from '../../examples/warehouse/request.ts'

export const LIMITS = { idleMs: 3000, maxWaitMs: 7000, maxSize: 4 }

/** Two orders with such a SKU fit in a record, and three do not. */
export const LARGE_SKU_LENGTH = 400_000

interface Known {
  request: TransferRequest
  timestamp: number
  version?: number
  /** The number of the batch that carried it. */
  shippedIn?: number
}

function totals(requests: readonly TransferRequest[]): { sku: string; quantity: number }[] {
  const items = requests.flatMap((request) => request.items ?? [])
  return Array.from(
    Map.groupBy(items, ({ sku }) => sku),
    ([sku, same]) => ({
      sku,
      quantity: same.reduce((sum, { quantity }) => sum + quantity, 0),
    }),
  )
}

function content(request: TransferRequest): string {
  return JSON.stringify([request.cancelled === true, totals([request]).sort((a, b) => (a.sku < b.sku ? -1 : 1))])
}

/** One warehouse, by the job's rules alone. It shares no code with the job. */
export class Model {
  readonly batches: object[] = []
  readonly amendments: object[] = []
  readonly #known = new Map<string, Known>()
  readonly #pending = new Map<string, TransferRequest>()
  #openedAt = 0
  #changedAt = 0

  receive(request: TransferRequest, timestamp: number, now: number): void {
    const { order_id: id } = request
    const known = this.#known.get(id)
    const version = request.version ?? known?.version
    if (known?.version !== undefined && request.version !== undefined) {
      if (request.version <= known.version) return
    } else if (known && (content(known.request) === content(request) || timestamp < known.timestamp)) {
      this.#known.set(id, { ...known, version, timestamp: Math.max(timestamp, known.timestamp) })
      return
    }
    this.#known.set(id, { ...known, request, timestamp, version })
    if (known?.shippedIn !== undefined)
      this.amendments.push({ batch: known.shippedIn, previous: known.request, request })
    else if (!request.cancelled) this.#add(request, now)
    else if (this.#pending.delete(id)) this.#changedAt = now
  }

  advanceTo(now: number): void {
    const idleAt = this.#changedAt + LIMITS.idleMs
    const hardAt = this.#openedAt + LIMITS.maxWaitMs
    if (now > Math.min(idleAt, hardAt)) this.seal(hardAt <= idleAt ? 'max-wait' : 'idle', Math.min(idleAt, hardAt))
  }

  seal(reason: string, at: number): void {
    if (this.#pending.size === 0) return
    const order_ids = [...this.#pending.keys()]
    for (const id of order_ids) (this.#known.get(id) as Known).shippedIn = this.batches.length
    const items = totals([...this.#pending.values()])
    this.batches.push({ order_ids, items, reason, flushed_at: new Date(at).toISOString() })
    this.#pending.clear()
  }

  #add(request: TransferRequest, now: number): void {
    const together = new Map(this.#pending).set(request.order_id, request)
    if (JSON.stringify(totals([...together.values()])).length > 2 ** 20) {
      this.#pending.delete(request.order_id)
      this.seal('max-bytes', now)
    }
    if (this.#pending.size === 0) this.#openedAt = now
    this.#changedAt = now
    this.#pending.set(request.order_id, request)
    if (this.#pending.size === LIMITS.maxSize) this.seal('max-size', now)
  }
}
