import { RecordError, StopError } from '../../core/errors.ts'
import { toId, toKey } from '../../core/key.ts'
import type { AnyProcessor } from '../../processors/processor.ts'
import type { Load, Range } from '../../processors/store-views.ts'
import type { LedgerCache, Probe } from '../../state/ledger/ledger-cache.ts'
import type { LookupCache } from '../../state/lookup-cache.ts'
import type { MapCache, SubKeyRange } from '../../state/map-cache.ts'
import type { AnyStore } from '../../state/stores.ts'
import type { TaskState } from '../../state/task-state.ts'

export interface MapNeed {
  readonly kind: 'map'
  readonly cache: MapCache
  readonly subKeys: readonly string[]
  readonly range: SubKeyRange | undefined
}

export interface LookupNeed {
  readonly kind: 'lookup'
  readonly cache: LookupCache
  readonly key: string
}

export interface LedgerNeed {
  readonly kind: 'ledger'
  readonly cache: LedgerCache
  readonly probe: Probe | undefined
  readonly pending: 'change' | 'read' | undefined
}

/** A `Load` bound to one key and one task's caches. */
export type Need = MapNeed | LookupNeed | LedgerNeed

const NO_SUB_KEYS: readonly string[] = []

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

export function toRange({ from = '', to, first = Infinity }: Range): SubKeyRange {
  return { from, to, first }
}

export function toNeed(
  state: TaskState,
  { stores: declared = [], lookups }: AnyProcessor,
  key: string,
  load: Load,
): Need {
  const { store } = load
  if (store.kind === 'map') {
    checkDeclared(declared, store, 'map')
    const { subKeys, from, to, first } = load as Extract<Load, Range>
    const range = (from ?? to ?? first) === undefined ? undefined : toRange(load as Range)
    return {
      kind: 'map',
      cache: state.maps.get(store.name) as MapCache,
      subKeys: subKeys?.map(toKey) ?? NO_SUB_KEYS,
      range,
    }
  }
  if ('key' in load) {
    if (!lookups?.includes(load.store)) throw notDeclared(`other keys of store "${store.name}"`, 'lookups')
    return { kind: 'lookup', cache: state.lookups.get(store.name) as LookupCache, key: toKey(load.key) }
  }
  checkDeclared(declared, load.store, 'ledger')
  const { id, version, pending } = load as Extract<Load, { pending?: string }>
  const cache = state.ledgers.get(load.store.name) as LedgerCache
  const probe = id === undefined ? undefined : cache.probe(key, toId(id), toVersion(version))
  return { kind: 'ledger', cache, probe, pending }
}

/** Whether earlier calls cannot undo its being met, by deleting entries and so bringing unloaded ones to the front. */
export function isLasting(need: Need, key: string): boolean {
  return need.kind !== 'map' || !need.range || need.cache.knows(key, need.range)
}

/** Asks for all that is missing, not only the first thing, so that one load fetches it together. */
export function isMet(need: Need, key: string, now: number, lasting: boolean): boolean {
  if (need.kind === 'lookup') return need.cache.want(need.key)
  if (need.kind === 'map') {
    let met = lasting || need.cache.range(key, need.range as SubKeyRange, now) !== undefined
    for (const subKey of need.subKeys) met = need.cache.rows.want(key, subKey) && met
    return met
  }
  const { cache, probe, pending } = need
  const listed = !pending || (pending === 'read' ? cache.pending.wantEntries(key) : cache.pending.want(key))
  return (!probe || cache.want(probe, now)) && listed
}
