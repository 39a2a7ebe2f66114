import { toId, toKey } from '../../core/key.ts'
import { decodeValue } from '../../core/stored-value.ts'
import type { Shard } from '../../state/backend.ts'
import { Journal } from '../../state/journal.ts'
import type { Entry } from '../../state/ledger/entry.ts'
import type { Location } from '../../state/ledger/index-entries.ts'
import { LedgerCache } from '../../state/ledger/ledger-cache.ts'
import type { AnyStore, LedgerStore, MapStore, Store } from '../../state/stores.ts'
import { type AdminHost, ownerOf, stageWith } from './admin-host.ts'

const PAGE = 500

/** The retention is the topology's, since a store is known by its name. */
async function locate(
  host: AdminHost,
  kind: AnyStore['kind'],
  { name }: AnyStore,
  key: string,
): Promise<{ shard: Shard; retentionMs: number }> {
  const isIt = (store: AnyStore): boolean => store.name === name && store.kind === kind
  const placed = stageWith(host, `${kind} store named "${name}"`, ({ stores }) => stores.some(isIt))
  const { partition } = await ownerOf(host, placed, key)
  return { shard: { name, partition }, retentionMs: (placed.stage.stores.find(isIt) as AnyStore).retentionMs }
}

export async function readValue<V>(host: AdminHost, store: Store<V>, given: string | number): Promise<V | undefined> {
  const key = toKey(given)
  const { shard } = await locate(host, 'value', store, key)
  const [row] = await host.backend.readRows(shard, [{ key, subKey: '' }])
  return row && row.expiresAt > host.clock.now() ? (decodeValue(row.value) as V) : undefined
}

export async function* readEntries<V>(
  host: AdminHost,
  store: MapStore<V>,
  given: string | number,
): AsyncIterable<[string, V]> {
  const key = toKey(given)
  const { shard } = await locate(host, 'map', store, key)
  for (let after: string | undefined, full = true; full; ) {
    const [rows] = await host.backend.readRanges(shard, [{ key, after, limit: PAGE }])
    for (const { subKey, value, expiresAt } of rows)
      if (expiresAt > host.clock.now()) yield [subKey, decodeValue(value) as V]
    after = rows.at(-1)?.subKey
    full = rows.length === PAGE
  }
}

export async function readLedgerEntry<V>(
  host: AdminHost,
  store: LedgerStore<V>,
  given: string | number,
  id: string | number,
): Promise<V | undefined> {
  const key = toKey(given)
  const { shard, retentionMs } = await locate(host, 'ledger', store, key)
  const now = Math.floor(host.clock.now())
  const ledger = await LedgerCache.open(
    { reader: host.backend, shard, journal: new Journal() },
    retentionMs,
    host.hasher,
    now,
  )
  const probe = ledger.probe(key, toId(id), Number.NaN)
  while (!ledger.want(probe, now)) await ledger.load()
  const found = ledger.locate(probe, now) as Location | undefined
  return found && (ledger.read(ledger.entryOf(probe, found) as Entry) as V)
}
