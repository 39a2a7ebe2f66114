import { toKey } from '../../core/key.ts'
import { Snapshot } from '../../core/stored-value.ts'
import type { Cell, Entries } from '../../processors/store-views.ts'
import type { MapCache } from '../../state/map-cache.ts'
import type { RowCache, Slot } from '../../state/row-cache.ts'
import { type MapNeed, type Need, notDeclared } from './needs.ts'

/** The callback that a view was made for. */
export interface Visit {
  readonly key: string
  readonly now: number
  readonly needs: readonly Need[]
  /** Throws if the callback has returned. */
  checkOpen(): void
  /** Throws, and makes the unit fail even if the error is caught. */
  refuse(error: Error): never
}

export class RowCell<V> implements Cell<V> {
  readonly #visit: Visit
  readonly #rows: RowCache
  readonly #writer: Pick<RowCache, 'write'>
  readonly #slot: Slot

  constructor(visit: Visit, rows: RowCache, slot: Slot, writer: Pick<RowCache, 'write'> = rows) {
    this.#visit = visit
    this.#rows = rows
    this.#writer = writer
    this.#slot = slot
  }

  get(): V | undefined {
    this.#visit.checkOpen()
    return this.#rows.read(this.#slot, this.#visit.now) as V | undefined
  }

  set(value: V): void {
    this.#visit.checkOpen()
    this.#writer.write(this.#slot, Snapshot.of(value), this.#visit.now)
  }

  delete(): void {
    this.#visit.checkOpen()
    this.#writer.write(this.#slot, undefined, this.#visit.now)
  }
}

/** Allows what was declared, not what happens to be cached, so that a processor behaves alike on any cache. */
export class MapView<V> implements Entries<V> {
  readonly #visit: Visit
  readonly #name: string
  readonly #cache: MapCache
  readonly #allowed: Set<string>
  /** How far `first` can surely see. Each deletion may use one up. */
  #depth: number

  constructor(visit: Visit, name: string, cache: MapCache) {
    this.#visit = visit
    this.#name = name
    this.#cache = cache
    const needs = visit.needs.filter((need): need is MapNeed => need.cache === cache)
    this.#allowed = new Set(needs.flatMap(({ subKeys }) => subKeys))
    this.#depth = Math.max(0, ...needs.map(({ first }) => first))
    if (this.#depth > 0) for (const { subKey } of this.#firstSlots(this.#depth)) this.#allowed.add(subKey)
  }

  at(given: string | number): Cell<V> {
    this.#visit.checkOpen()
    const subKey = toKey(given)
    if (!this.#allowed.has(subKey)) this.#visit.refuse(notDeclared(`a sub-key of "${this.#name}"`, 'load'))
    const { rows } = this.#cache
    return new RowCell(this.#visit, rows, rows.slot(this.#visit.key, subKey) as Slot, {
      write: (slot, value, now) => {
        if (slot.value && !value) this.#depth--
        this.#cache.write(slot, value, now)
      },
    })
  }

  first(count: number): [string, V][] {
    this.#visit.checkOpen()
    if (!(count <= this.#depth)) {
      this.#visit.refuse(notDeclared(`the first ${count} entries of "${this.#name}", after its deletions`, 'load'))
    }
    return this.#firstSlots(count).map((slot) => [slot.subKey, this.#cache.rows.read(slot, this.#visit.now) as V])
  }

  #firstSlots(count: number): Slot[] {
    return this.#cache.first(this.#visit.key, count, this.#visit.now) as Slot[]
  }
}
