import type { Item } from './evidence.ts'

/** The width of `order_history.customer_id`. */
export const LONGEST_CUSTOMER = 64

export interface OrderEvent {
  readonly order_id: string
  readonly version: number
  readonly type: 'created' | 'updated' | 'cancelled'
  readonly add?: readonly Item[]
}

export interface Snapshot {
  readonly order_id: string
  readonly customer_id: string
  readonly state: 'ongoing' | 'completed' | 'cancelled' | 'erased'
  readonly created_at: string
  readonly version_us: number
}

/** The two input topics of the inventory and order-history apps, with every duplicate. */
export interface ExampleInputs {
  readonly events: readonly OrderEvent[]
  readonly snapshots: readonly Snapshot[]
}

export interface ExampleEvidence extends ExampleInputs {
  /** `reserved_stock`, by SKU. */
  readonly stock: Readonly<Record<string, number>>
  /** `order_history`. */
  readonly history: readonly Snapshot[]
  /** The `ongoing` store, by customer. */
  readonly ongoing: Readonly<Record<string, readonly string[]>>
  /** Those of the apps beside the warehouse. */
  readonly deadLetters: readonly { readonly code: string; readonly value: string }[]
  /** What `reconcile` found, by app, the warehouse included. */
  readonly imbalances: Readonly<Record<string, readonly string[]>>
}
