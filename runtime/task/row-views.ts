import { compareUtf8 } from '../../core/bytes.ts'
import { RecordError, StopError } from '../../core/errors.ts'
import { toKey } from '../../core/key.ts'
import { Snapshot } from '../../core/stored-value.ts'
import type { Entries, Entry, Range } from '../../processors/store-views.ts'
import type { MapCache, SubKeyRange } from '../../state/map-cache.ts'
import type { RowCache, Slot } from '../../state/row-cache.ts'
import { contains, covers } from '../../state/spans.ts'
import { type MapNeed, type Need, notDeclared, toRange } from './needs.ts'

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

type Writer = Pick<RowCache, 'write'>

/** A fault of the code stands even if the code catches it. */
export function reading<T>(visit: Visit, read: () => T): T {
  visit.checkOpen()
  try {
    return read()
  } catch (error) {
    if (error instanceof StopError) visit.refuse(error)
    throw error
  }
}

export class RowCell<V> implements Entry<V> {
  readonly #visit: Visit
  readonly #rows: RowCache
  readonly #writer: Writer
  readonly #slot: Slot

  constructor(visit: Visit, rows: RowCache, slot: Slot, writer: Writer = rows) {
    this.#visit = visit
    this.#rows = rows
    this.#writer = writer
    this.#slot = slot
  }

  get subKey(): string {
    return this.#slot.subKey
  }

  get timestamp(): number | undefined {
    return this.#slot.expiresAt > this.#visit.now ? this.#slot.timestamp : undefined
  }

  get(): V | undefined {
    return reading(this.#visit, () => this.#rows.read(this.#slot, this.#visit.now) as V | undefined)
  }

  set(value: V, timestamp?: number): void {
    this.#visit.checkOpen()
    if (timestamp !== undefined && !Number.isSafeInteger(timestamp)) {
      throw new RecordError('BAD_TIMESTAMP', `A value's timestamp must be whole milliseconds, not ${timestamp}.`)
    }
    this.#writer.write(this.#slot, Snapshot.of(value), this.#visit.now, timestamp)
  }

  delete(): void {
    this.#visit.checkOpen()
    this.#writer.write(this.#slot, undefined, this.#visit.now)
  }
}

/** Allows what was declared, not what happens to be cached, so that a processor behaves alike on any cache. */
export class MapView<V> implements Entries<V>, Writer {
  readonly #visit: Visit
  readonly #name: string
  readonly #cache: MapCache
  readonly #needs: readonly MapNeed[]
  /** The sub-keys that were named, and those that `first` has given. */
  #named: Set<string> | undefined
  /** Each may use up an entry of a range that has a `first`. */
  readonly #deleted: string[] = []

  constructor(visit: Visit, name: string, cache: MapCache) {
    this.#visit = visit
    this.#name = name
    this.#cache = cache
    this.#needs = visit.needs.filter((need): need is MapNeed => need.cache === cache)
  }

  at(given: string | number): Entry<V> {
    this.#visit.checkOpen()
    const subKey = toKey(given)
    const inRange = this.#needs.some(({ range }) => range && this.#reaches(range, subKey))
    if (!inRange && !this.#names().has(subKey)) this.#visit.refuse(notDeclared(`a sub-key of "${this.#name}"`, 'load'))
    return this.#entry(this.#cache.slot(this.#visit.key, subKey))
  }

  first(count: number): [string, V][] {
    const entries = this.range({ first: count })
    for (const { subKey } of entries) this.#names().add(subKey)
    return entries.map((entry) => [entry.subKey, entry.get() as V])
  }

  range(given: Range): Entry<V>[] {
    const { key, now } = this.#visit
    return (this.#cache.range(key, this.#declared(given), now) as Slot[]).map((slot) => this.#entry(slot))
  }

  last({ from, to }: Range): Entry<V> | undefined {
    const slot = this.#cache.last(this.#visit.key, this.#declared({ from, to }), this.#visit.now)
    return slot && this.#entry(slot)
  }

  write(slot: Slot, value: Snapshot | undefined, now: number, timestamp?: number): void {
    if (slot.value && !value) this.#deleted.push(slot.subKey)
    this.#cache.write(slot, value, now, timestamp)
  }

  #declared(given: Range): SubKeyRange {
    this.#visit.checkOpen()
    const wanted = toRange(given)
    for (const { range } of this.#needs) if (range && this.#allows(range, wanted)) return wanted
    const what = wanted.first === Infinity ? 'a range' : `the first ${wanted.first} entries`
    return this.#visit.refuse(notDeclared(`${what} of "${this.#name}", after its deletions`, 'load'))
  }

  #allows(loaded: SubKeyRange, wanted: SubKeyRange): boolean {
    if (loaded.first === Infinity) return covers(loaded, wanted)
    if (loaded.from !== wanted.from || loaded.to !== wanted.to) return false
    return wanted.first + this.#deletedIn(loaded) <= loaded.first
  }

  /** A range with a `first` ends at the last of those entries. */
  #reaches(range: SubKeyRange, subKey: string): boolean {
    if (!contains(range, subKey)) return false
    if (range.first === Infinity) return true
    const first = range.first - this.#deletedIn(range)
    const slots = first > 0 ? (this.#cache.range(this.#visit.key, { ...range, first }, this.#visit.now) as Slot[]) : []
    return slots.length < first || (first > 0 && compareUtf8(subKey, slots[first - 1].subKey) <= 0)
  }

  #deletedIn(range: SubKeyRange): number {
    return this.#deleted.length === 0 ? 0 : this.#deleted.filter((subKey) => contains(range, subKey)).length
  }

  #names(): Set<string> {
    this.#named ??= new Set(this.#needs.flatMap(({ subKeys }) => subKeys))
    return this.#named
  }

  #entry(slot: Slot): Entry<V> {
    return new RowCell(this.#visit, this.#cache.rows, slot, this)
  }
}
