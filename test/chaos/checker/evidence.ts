/** A record as a topic holds it. */
export interface Logged {
  readonly partition: number
  readonly offset: number
  /** On a request, when it was made. On an output, when the broker appended it. */
  readonly timestamp: number
  /** Bytes as Latin-1, which loses none. */
  readonly key: string | null
  readonly value: string | null
  readonly headers: Readonly<Record<string, string>>
}

export interface LoggedRequest extends Logged {
  /** Unknown if the producer got no answer. */
  readonly acknowledgedAt?: number
}

export interface DeadLetter {
  readonly partition: number
  readonly offset: number
  readonly value: string | null
}

/** All that a finished run left in Kafka and MySQL. Each partition's records are in offset order. */
export interface Evidence {
  readonly requests: readonly LoggedRequest[]
  readonly batches: readonly Logged[]
  readonly amendments: readonly Logged[]
  readonly deadLetters: readonly Logged[]
  /** What aborted transactions left in the two topics. */
  readonly aborted: { readonly batches: readonly Logged[]; readonly amendments: readonly Logged[] }
  readonly deadLetterRows: readonly DeadLetter[]
  /** From the tasks' progress, summed by name. */
  readonly counts: Readonly<Record<string, number>>
}

export interface Violation {
  readonly kind: 'lost' | 'repeated' | 'early' | 'disordered' | 'wrong' | 'stalled' | 'restart'
  readonly message: string
}

export interface Item {
  readonly sku: string
  readonly quantity: number
}

export interface Request {
  readonly order_id: string
  readonly location_id: string
  readonly items?: readonly Item[]
  readonly version?: number
  readonly cancelled?: boolean
}

export interface Batch {
  readonly batch_id: string
  readonly location_id: string
  readonly order_ids: readonly string[]
  readonly items: readonly Item[]
  readonly flushed_at: string
  readonly reason: string
}

export interface Amendment {
  readonly amendment_id: string
  readonly batch_id: string
  readonly location_id: string
  readonly order_id: string
  readonly previous: Request
  readonly request: Request
}

export type Parsed<Body> = LoggedRequest & { readonly body: Body }

export function parse<Body>(records: readonly LoggedRequest[]): Parsed<Body>[] {
  return records.map((record) => ({ ...record, body: JSON.parse(record.value!) }))
}
