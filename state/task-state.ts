import type { StateChanges, StateReader } from './backend.ts'
import type { Cache, CacheHost } from './cache.ts'
import { DeadlineCache } from './deadline-cache.ts'
import { Journal } from './journal.ts'
import type { IdHasher } from './ledger/id-hasher.ts'
import { LedgerCache, type TailLimits } from './ledger/ledger-cache.ts'
import { type Lookup, LookupCache } from './lookup-cache.ts'
import { MapCache } from './map-cache.ts'
import { QueueCache } from './queue/queue-cache.ts'
import { RowCache } from './row-cache.ts'
import type { AnyStore } from './stores.ts'

/** A task store is a row store with this one key. */
export const TASK_KEY = ''
/** Shrinking goes a little further than it must, so that it is not needed again at once. */
const SHRINK_TO = 0.85

export interface TaskStateOptions {
  readonly reader: StateReader
  readonly partition: number
  readonly stores: readonly AnyStore[]
  /** The names of the keyed punctuators. */
  readonly deadlines: readonly string[]
  readonly lookups?: readonly Lookup[]
  readonly hasher: IdHasher
  readonly now: number
  readonly tailLimits?: TailLimits
}

/** All the caches of one task. */
export class TaskState {
  readonly journal = new Journal()
  readonly rows = new Map<string, RowCache>()
  readonly maps = new Map<string, MapCache>()
  readonly ledgers = new Map<string, LedgerCache>()
  readonly queues = new Map<string, QueueCache>()
  readonly deadlines = new Map<string, DeadlineCache>()
  readonly lookups = new Map<string, LookupCache>()
  #caches: Cache[] = []

  /** Reads a bounded amount, however much is stored: the ledgers' tails, the earliest deadlines and queues' tickets. */
  static async open(options: TaskStateOptions): Promise<TaskState> {
    const { reader, partition, hasher, now, tailLimits } = options
    const state = new TaskState()
    const host = (name: string): CacheHost => ({ reader, shard: { name, partition }, journal: state.journal })
    for (const store of options.stores) {
      const { kind, name, retentionMs, upgrades } = store
      if (kind === 'queue') state.queues.set(name, await QueueCache.open(host(name), store))
      else if (kind === 'ledger')
        state.ledgers.set(name, await LedgerCache.open(host(name), retentionMs, hasher, now, tailLimits))
      else if (kind === 'map') state.maps.set(name, new MapCache(host(name), retentionMs, upgrades))
      else state.rows.set(name, new RowCache(host(name), retentionMs, false, upgrades))
    }
    for (const lookup of options.lookups ?? []) state.lookups.set(lookup.store.name, new LookupCache(reader, lookup))
    for (const name of options.deadlines) state.deadlines.set(name, new DeadlineCache(host(name)))
    const { rows, maps, ledgers, queues, deadlines } = state
    state.#caches = [rows, maps, ledgers, queues, deadlines].flatMap((caches) => [...caches.values()])
    await state.load()
    return state
  }

  get bytes(): number {
    return this.#caches.reduce((sum, cache) => sum + cache.bytes, 0)
  }

  get dirtyBytes(): number {
    return this.#caches.reduce((sum, cache) => sum + cache.dirtyBytes, 0)
  }

  /** Fetches what every cache was asked for, side by side. Undefined when there is nothing to fetch. */
  load(): Promise<unknown> | undefined {
    const loads = this.#caches.map((cache) => cache.load())
    for (const lookup of this.lookups.values()) loads.push(lookup.load())
    return loads.some(Boolean) ? Promise.all(loads) : undefined
  }

  /** The work between two steps: keeps memory within `budget`, merges index runs, pages deadlines in. */
  async tidy(budget: number): Promise<void> {
    for (const lookup of this.lookups.values()) lookup.forget()
    for (const map of this.maps.values()) map.sweep()
    if (this.bytes > budget) this.#shrink(budget * SHRINK_TO)
    for (const ledger of this.ledgers.values()) {
      const tidying = ledger.tidy()
      if (tidying) await tidying
    }
    const loading = this.load()
    if (loading) await loading
  }

  cut(now: number): StateChanges {
    const changes: StateChanges = { rows: new Map(), deadlines: new Map(), ledgers: new Map() }
    for (const cache of this.#caches) cache.cut(changes, now)
    return changes
  }

  acknowledge(): void {
    for (const cache of this.#caches) cache.acknowledge()
  }

  #shrink(target: number): void {
    const largestFirst = this.#caches.toSorted((a, b) => b.bytes - a.bytes)
    for (const hard of [false, true]) {
      for (const cache of largestFirst) if (this.bytes > target) cache.shrink(this.bytes - target, hard)
    }
  }
}
