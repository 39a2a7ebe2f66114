import { z } from 'zod'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { type Retention, retentionOption } from '../core/units.ts'

declare const holds: unique symbol

export type Upgrade = (value: never) => unknown

interface Definition<Kind, V> {
  readonly kind: Kind
  readonly name: string
  readonly retentionMs: number
  /** The one at each index turns a value of that version into one of the next. */
  readonly upgrades: readonly Upgrade[]
  readonly [holds]?: V
}

/** One value per key, a row each. */
export type Store<V> = Definition<'value', V>
/** Many values per key, a row each, in sub-key order. */
export type MapStore<V> = Definition<'map', V>
/** One value per key and window, a row each. */
export interface WindowStore<V> extends MapStore<V> {
  /** How long a closed window stays readable, in event time. */
  readonly keepMs: number
}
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
  return Object.freeze({ kind, name, retentionMs: retention, upgrades: [] })
}

export function store<V>(name: string, options?: StoreOptions): Store<V> {
  return define('value', name, options)
}

export function mapStore<V>(name: string, options?: StoreOptions): MapStore<V> {
  return define('map', name, options)
}

/** `retention` counts from a window's closing, in event time. By default a window is removed as it closes. */
export function windowStore<V>(name: string, options: StoreOptions = {}): WindowStore<V> {
  const keepMs = options.retention === undefined ? 0 : define('map', name, options).retentionMs
  return Object.freeze({ ...define<'map', V>('map', name, { ...options, retention: 'forever' }), keepMs })
}

export function taskStore<V>(name: string, options?: StoreOptions): TaskStore<V> {
  return define('task', name, options)
}

export function ledgerStore<V>(name: string, options?: StoreOptions): LedgerStore<V> {
  return define('ledger', name, options)
}

const upgradeOptions = z.object({
  store: z.object({ kind: z.enum(['value', 'map', 'task']) }, 'must be a store other than a ledger'),
  upgrade: callback,
})

/**
 * The next version of a store. Values that earlier versions wrote pass through `upgrade` as they are read, so it must
 * stay in the code for as long as any is left.
 */
export function upgraded<V, N>(store: WindowStore<V>, upgrade: (old: V) => N): WindowStore<N>
export function upgraded<Kind extends 'value' | 'map' | 'task', V, N>(
  store: Definition<Kind, V>,
  upgrade: (old: V) => N,
): Definition<Kind, N>
export function upgraded(store: Definition<string, unknown>, upgrade: Upgrade): Definition<string, unknown> {
  checkOptions('upgraded()', upgradeOptions, { store, upgrade })
  return Object.freeze({ ...store, upgrades: [...store.upgrades, upgrade] })
}

export function queueStore(name: string, inOrder: boolean): QueueStore {
  return Object.freeze({ ...define<'queue', unknown>('queue', name), inOrder })
}

/** A queue's own name holds its tickets, and this one its records. */
export function recordsName(queue: string): string {
  return `${queue}.records`
}
