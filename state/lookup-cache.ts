import type { StateReader } from './backend.ts'
import { Journal } from './journal.ts'
import { RowCache, type Slot } from './row-cache.ts'
import type { Store } from './stores.ts'

/** A store that the tasks of another stage write. */
export interface Lookup {
  readonly store: Store<unknown>
  /** Those that may hold the key. */
  partitionsOf(key: string): readonly number[]
}

/** Reads a `Lookup`. Its owners may change it at any time, so nothing is kept from one step to the next. */
export class LookupCache {
  readonly #reader: StateReader
  readonly #lookup: Lookup
  /** By partition. */
  readonly #shards = new Map<number, RowCache>()
  readonly #homes = new Map<string, readonly RowCache[]>()

  constructor(reader: StateReader, lookup: Lookup) {
    this.#reader = reader
    this.#lookup = lookup
  }

  /** Whether the key is in memory. If not, the next `load` fetches it. */
  want(key: string): boolean {
    let met = true
    for (const rows of this.#homesOf(key)) met = rows.want(key, '') && met
    return met
  }

  read(key: string, now: number): unknown {
    const rows = this.#homesOf(key).find((each) => each.slot(key, '')?.value)
    return rows?.read(rows.slot(key, '') as Slot, now)
  }

  load(): Promise<unknown> | undefined {
    const loads = Array.from(this.#shards.values(), (rows) => rows.load())
    return loads.some(Boolean) ? Promise.all(loads) : undefined
  }

  forget(): void {
    this.#shards.clear()
    this.#homes.clear()
  }

  #homesOf(key: string): readonly RowCache[] {
    const homes = this.#homes.get(key) ?? this.#lookup.partitionsOf(key).map((partition) => this.#shard(partition))
    this.#homes.set(key, homes)
    return homes
  }

  #shard(partition: number): RowCache {
    const { name, retentionMs, upgrades } = this.#lookup.store
    const host = { reader: this.#reader, shard: { name, partition } }
    const rows =
      this.#shards.get(partition) ?? new RowCache({ ...host, journal: new Journal() }, retentionMs, false, upgrades)
    this.#shards.set(partition, rows)
    return rows
  }
}
