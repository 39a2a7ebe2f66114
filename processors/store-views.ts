import type { LedgerStore, MapStore, Store } from '../state/stores.ts'

/** Values go in and come out as copies: changing one has no effect until it is set. */
export interface Cell<V> {
  /** The event time that the value was set with. */
  readonly timestamp: number | undefined
  get(): V | undefined
  set(value: V, timestamp?: number): void
  delete(): void
}

export interface Entry<V> extends Cell<V> {
  readonly subKey: string
}

/** Sub-keys in byte order, both ends included. An end that is left out is open. */
export interface Range {
  readonly from?: string
  readonly to?: string
  /** Only this many of them. */
  readonly first?: number
}

/** One key's part of a map store. Only what `load` named can be touched. */
export interface Entries<V> {
  at(subKey: string | number): Cell<V>
  /** In the byte order of their sub-keys. Once loaded, each can be changed through `at`. */
  first(count: number): [subKey: string, value: V][]
  /** It must lie within a loaded range that has no `first`, or else have the ends of one. */
  range(range: Range): Entry<V>[]
  /** It must lie within a loaded range that has no `first`. */
  last(range: Omit<Range, 'first'>): Entry<V> | undefined
}

export interface LedgerEntry<V> {
  readonly id: string
  readonly version: number | undefined
  /** A new copy on each call. Not loaded where `load` gave a version no higher than this entry's. */
  value(): V
  /** The size of the stored value, which must be loaded. */
  bytes(): number
}

/** One key's part of a ledger store. An id's newest entry is the one that counts. */
export interface Ledger<V> {
  /** The id must be named in `load`. */
  find(id: string | number): LedgerEntry<V> | undefined
  /** With `pending`, the entry also joins the key's pending list, or replaces the id's there. Returns its size. */
  put(id: string | number, value: V, options?: { readonly version?: number; readonly pending?: boolean }): number
  /** Takes the id off the pending list. The ledger still remembers it. */
  withdraw(id: string | number): void
  /** In the order in which their ids joined. Pending entries outlive the store's retention. */
  pending(): LedgerEntry<V>[]
  /** Empties the pending list. The ledger still remembers its entries. */
  settle(): void
}

/** What to fetch before a callback runs. Touching anything else stops the task. */
export type Load =
  | (Range & { readonly store: MapStore<unknown>; readonly subKeys?: readonly (string | number)[] })
  | {
      /** One of the processor's `lookups`. */
      readonly store: Store<unknown>
      readonly key: string | number
    }
  | {
      readonly store: LedgerStore<unknown>
      readonly id?: string | number
      /** Spares reading the id's value unless its stored version is lower, or absent. */
      readonly version?: number
      /** `change` allows `put` as pending, `withdraw` and `settle`; `read` allows `pending` too. */
      readonly pending?: 'change' | 'read'
    }
