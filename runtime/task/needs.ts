import { RecordError, StopError } from '../../core/errors.ts'
import { toId, toKey } from '../../core/key.ts'
import type { Load } from '../../processors/store-views.ts'
import type { LedgerCache, Probe } from '../../state/ledger/ledger-cache.ts'
import type { MapCache } from '../../state/map-cache.ts'
import type { AnyStore } from '../../state/stores.ts'
import type { TaskState } from '../../state/task-state.ts'

export interface MapNeed {
  readonly kind: 'map'
  readonly cache: MapCache
  readonly subKeys: readonly string[]
  readonly first: number
}

export interface LedgerNeed {
  readonly kind: 'ledger'
  readonly cache: LedgerCache
  readonly probe: Probe | undefined
  readonly pending: 'change' | 'read' | undefined
}

/** A `Load` bound to one key and one task's caches. */
export type Need = MapNeed | LedgerNeed

export function notDeclared(what: string, where: string): StopError {
  return new StopError('NOT_DECLARED', `The processor uses ${what}, which its "${where}" does not name. Add it there.`)
}

function checkDeclared(declared: readonly AnyStore[], store: AnyStore, kind: AnyStore['kind']): void {
  if (store.kind !== kind || !declared.includes(store)) throw notDeclared(`${kind} store "${store.name}"`, 'stores')
}

/** NaN stands for no version. */
export function toVersion(version: number | undefined): number {
  if (version === undefined) return Number.NaN
  if (typeof version === 'number' && Math.abs(version) <= Number.MAX_SAFE_INTEGER) return version
  throw new RecordError('BAD_VERSION', 'A version must be a number no further from 0 than 2^53 - 1.')
}

export function toNeed(state: TaskState, declared: readonly AnyStore[], key: string, load: Load): Need {
  if (load.store.kind === 'map') {
    checkDeclared(declared, load.store, 'map')
    const { subKeys = [], first = 0 } = load as Extract<Load, { first?: number }>
    return { kind: 'map', cache: state.maps.get(load.store.name) as MapCache, subKeys: subKeys.map(toKey), first }
  }
  checkDeclared(declared, load.store, 'ledger')
  const { id, version, pending } = load as Extract<Load, { pending?: string }>
  const cache = state.ledgers.get(load.store.name) as LedgerCache
  const probe = id === undefined ? undefined : cache.probe(key, toId(id), toVersion(version))
  return { kind: 'ledger', cache, probe, pending }
}

/** Asks for all that is missing, not only the first thing, so that one load fetches it together. */
export function isMet(need: Need, key: string, now: number): boolean {
  if (need.kind === 'map') {
    let met = need.first === 0 || need.cache.first(key, need.first, now) !== undefined
    for (const subKey of need.subKeys) met = need.cache.rows.want(key, subKey) && met
    return met
  }
  const { cache, probe, pending } = need
  const listed = !pending || (pending === 'read' ? cache.pending.wantEntries(key) : cache.pending.want(key))
  return (!probe || cache.want(probe, now)) && listed
}
