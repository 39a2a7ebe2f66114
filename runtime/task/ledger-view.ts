import { toId } from '../../core/key.ts'
import type { Ledger, LedgerEntry } from '../../processors/store-views.ts'
import type { Entry } from '../../state/ledger/entry.ts'
import type { Location } from '../../state/ledger/index-entries.ts'
import { type LedgerCache, type Probe, wantsValue } from '../../state/ledger/ledger-cache.ts'
import { notDeclared, toVersion } from './needs.ts'
import type { Visit } from './row-views.ts'

class StoredEntry<V> implements LedgerEntry<V> {
  readonly id: string
  readonly version: number | undefined
  readonly #visit: Visit
  readonly #cache: LedgerCache
  readonly #entry: Entry | undefined

  constructor(visit: Visit, cache: LedgerCache, id: string, version: number, entry: Entry | undefined) {
    this.#visit = visit
    this.#cache = cache
    this.id = id
    this.version = Number.isNaN(version) ? undefined : version
    this.#entry = entry
  }

  value(): V {
    return this.#cache.read(this.#loaded()) as V
  }

  bytes(): number {
    return this.#loaded().size
  }

  #loaded(): Entry {
    return (
      this.#entry ?? this.#visit.refuse(notDeclared('the value of an entry that is not of a lower version', 'load'))
    )
  }
}

export class LedgerView<V> implements Ledger<V> {
  readonly #visit: Visit
  readonly #name: string
  readonly #cache: LedgerCache

  constructor(visit: Visit, name: string, cache: LedgerCache) {
    this.#visit = visit
    this.#name = name
    this.#cache = cache
  }

  find(given: string | number): LedgerEntry<V> | undefined {
    const id = toId(given)
    const probe = this.#probe(id) ?? this.#visit.refuse(notDeclared(`an id of "${this.#name}"`, 'load'))
    const found = this.#cache.locate(probe, this.#visit.now) as Location | undefined
    if (!found) return undefined
    const entry = wantsValue(probe, found) ? this.#cache.entryOf(probe, found) : undefined
    return new StoredEntry(this.#visit, this.#cache, id, found.version, entry)
  }

  put(given: string | number, value: V, options: { version?: number; pending?: boolean } = {}): number {
    const { version, pending = false } = options
    if (pending) this.#checkPending('change')
    const id = toId(given)
    return this.#cache.put(this.#visit.key, id, toVersion(version), value, pending, this.#probe(id))
  }

  withdraw(id: string | number): void {
    this.#checkPending('change')
    this.#cache.withdraw(this.#visit.key, toId(id))
  }

  pending(): LedgerEntry<V>[] {
    this.#checkPending('read')
    const entries = this.#cache.pending.entries(this.#visit.key)
    return entries.map((entry) => new StoredEntry(this.#visit, this.#cache, entry.id, entry.version, entry))
  }

  settle(): void {
    this.#checkPending('change')
    this.#cache.pending.settle(this.#visit.key)
  }

  #probe(id: string): Probe | undefined {
    this.#visit.checkOpen()
    for (const need of this.#visit.needs) {
      if (need.kind === 'ledger' && need.cache === this.#cache && need.probe?.id === id) return need.probe
    }
    return undefined
  }

  #checkPending(access: 'change' | 'read'): void {
    this.#visit.checkOpen()
    for (const need of this.#visit.needs) {
      if (need.kind === 'ledger' && need.cache === this.#cache && (need.pending === 'read' || need.pending === access))
        return
    }
    this.#visit.refuse(notDeclared(`pending: '${access}' of "${this.#name}"`, 'load'))
  }
}
