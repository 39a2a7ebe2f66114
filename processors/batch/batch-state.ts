import type { Retention } from '../../core/units.ts'
import { type LedgerStore, ledgerStore, type Store, store } from '../../state/stores.ts'
import type { KeyContext } from '../processor.ts'

export type SealReason = 'idle' | 'max-wait' | 'max-size' | 'max-bytes' | 'manual'

interface Sealed {
  /** Unique, and never the name of two different contents. */
  readonly id: string
  readonly openedAt: number
  readonly sealedAt: number
  readonly reason: SealReason
}

export interface Batch<V> extends Sealed {
  /** In order of first arrival, each as last edited. */
  readonly items: readonly V[]
}

/** What is remembered of a batch. */
export interface SealedBatch extends Sealed {
  /** Without the `id` option, these are made up. */
  readonly itemIds: readonly string[]
}

/** A change to an item whose batch was already sealed. */
export interface Amendment<V> {
  readonly id: string
  /** The batch that carried the item. */
  readonly batchId: string
  /** The item as last sent, in that batch or in an earlier amendment. */
  readonly previous: V
  readonly value: V
}

export interface OpenBatch {
  id: string
  count: number
  bytes: number
  openedAt: number
  changedAt: number
  /** When it will be sealed if nothing changes. */
  dueAt: number
}

export interface OpenRow extends OpenBatch {
  /** No less than the size of its output: that size when last measured, plus every item put since. */
  bound: number
  /** The item that may not fit, from the change that brought it until the measuring that follows. */
  overflow?: string
}

/** An item's newest record. The batch is null for a cancelled item that was never sent. `sent` comes with an amendment. */
export type Item<V> = [batchId: string | null, timestamp: number, value: V, ...sent: V[]]

/** Hears how long each item of a batch has waited since its record's time. */
export type OnSeal = (waitsMs: number[]) => void

export type BatchContext<V> = KeyContext<Batch<V>, SealReason, { amendments: Amendment<V> }>

export interface BatchStores<V> {
  readonly open: Store<OpenRow>
  readonly items: LedgerStore<Item<V>>
  readonly sealed: LedgerStore<SealedBatch>
}

export function batchStores<V>(name: string, retention: Retention, remembersItems: boolean): BatchStores<V> {
  return {
    open: store(`${name}-open`),
    items: ledgerStore(`${name}-items`, { retention: remembersItems ? retention : '1d' }),
    sealed: ledgerStore(`${name}-sealed`, { retention }),
  }
}
