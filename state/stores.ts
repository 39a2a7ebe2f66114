import { z } from 'zod'
import { checkOptions, identifier } from '../core/options.ts'
import { type Retention, retentionOption } from '../core/units.ts'

declare const holds: unique symbol

interface Definition<Kind, V> {
  readonly kind: Kind
  readonly name: string
  readonly retentionMs: number
  readonly [holds]?: V
}

/** One value per key, a row each. */
export type Store<V> = Definition<'value', V>
/** Many values per key, a row each, in sub-key order. */
export type MapStore<V> = Definition<'map', V>
/** One value per task, loaded at takeover. */
export type TaskStore<V> = Definition<'task', V>
/** Many values per key, in compressed blocks. For one entry per event that is seldom read again. */
export type LedgerStore<V> = Definition<'ledger', V>
/** The records that wait in a `mapAsync` or `after` step, in two row stores. */
export interface QueueStore extends Definition<'queue', unknown> {
  /** Records leave in the order in which they came. */
  readonly inOrder: boolean
}
export type AnyStore = Store<unknown> | MapStore<unknown> | TaskStore<unknown> | LedgerStore<unknown> | QueueStore

export interface StoreOptions {
  /** Counts from a value's last write, on the wall clock. `forever` by default. */
  readonly retention?: Retention
}

const storeOptions = z.strictObject({ name: identifier, retention: retentionOption.prefault('forever') })

function define<Kind, V>(kind: Kind, name: string, options: StoreOptions = {}): Definition<Kind, V> {
  const { retention } = checkOptions(`Store "${name}"`, storeOptions, { ...options, name })
  return Object.freeze({ kind, name, retentionMs: retention })
}

export function store<V>(name: string, options?: StoreOptions): Store<V> {
  return define('value', name, options)
}

export function mapStore<V>(name: string, options?: StoreOptions): MapStore<V> {
  return define('map', name, options)
}

export function taskStore<V>(name: string, options?: StoreOptions): TaskStore<V> {
  return define('task', name, options)
}

export function ledgerStore<V>(name: string, options?: StoreOptions): LedgerStore<V> {
  return define('ledger', name, options)
}

export function queueStore(name: string, inOrder: boolean): QueueStore {
  return Object.freeze({ ...define<'queue', unknown>('queue', name), inOrder })
}

/** A queue's own name holds its tickets, and this one its records. */
export function recordsName(queue: string): string {
  return `${queue}.records`
}
