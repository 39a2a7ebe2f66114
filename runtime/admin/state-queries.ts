import { ConfigError } from '../../core/errors.ts'
import { toId, toKey } from '../../core/key.ts'
import { decodeValue } from '../../core/stored-value.ts'
import type { Deadline, Row, Shard } from '../../state/backend.ts'
import { LedgerReader } from '../../state/ledger/ledger-reader.ts'
import { pagesOf } from '../../state/pages.ts'
import { scanQueue } from '../../state/queue/scan-queue.ts'
import type { AnyStore } from '../../state/stores.ts'
import { upgrade } from '../../state/upgrade.ts'
import type { AdminHost } from './admin-host.ts'
import { partitionsFor, pick, upTo } from './locate.ts'
import { type StoreInfo, storesIn } from './stores.ts'

export const PAGE = 500

/** One value of any kind of store. */
export interface StoredItem {
  readonly partition: number
  readonly key: string | null
  /** A sub-key, a ledger's id, or a call's idempotency key. */
  readonly id?: string
  /** A ledger entry's own, or how many upgrades a row's store had when it was written. */
  readonly version?: number
  readonly timestamp?: number
  /** For a deadline, its time. */
  readonly value: unknown
  readonly expiresAt?: number
}

export function storeOf({ outline }: AdminHost, kind: StoreInfo['kind'], name: string): StoreInfo {
  return pick(
    outline.flatMap(storesIn).filter((store) => store.kind === kind),
    `${kind} store`,
    name,
  )
}

/** With no key, all of them. */
export async function shardsOf(host: AdminHost, { name, stage }: StoreInfo, key?: string): Promise<Shard[]> {
  const own = host.outline.find((each) => each.name === stage)
  const partitions = own
    ? await partitionsFor(host, own, key)
    : upTo(Math.max(0, ...(await host.backend.readTasks()).map(({ partition }) => partition + 1)))
  return partitions.map((partition) => ({ name, partition }))
}

export function ledgerOf(
  { backend: reader, hasher, clock }: AdminHost,
  { retentionMs }: StoreInfo,
  shard: Shard,
  key?: string,
): LedgerReader {
  return new LedgerReader({ reader, shard, retentionMs, hasher, now: Math.floor(clock.now()) }, key)
}

export function liveItems({ clock }: AdminHost, { partition }: Shard, rows: readonly Row[]): StoredItem[] {
  const now = clock.now()
  return rows
    .filter(({ expiresAt }) => expiresAt > now)
    .map(({ key, subKey, value, expiresAt, version, timestamp }) => ({
      partition,
      key,
      id: subKey || undefined,
      version,
      timestamp,
      value: decodeValue(value),
      expiresAt: Number.isFinite(expiresAt) ? expiresAt : undefined,
    }))
}

/** A row's value, in the shape that the caller's code expects. */
export function upgradedValue<V>({ name, upgrades }: AnyStore, { version = 0, value }: StoredItem): V {
  return upgrade(name, upgrades, version, value) as V
}

/** For each id, what the ledger has. */
export async function findInLedger(
  host: AdminHost,
  store: StoreInfo,
  key: string,
  ids: readonly string[],
): Promise<(StoredItem | undefined)[]> {
  for (const shard of await shardsOf(host, store, key)) {
    const found = await ledgerOf(host, store, shard, key).find(key, ids)
    if (found.some(Boolean)) return found.map((item) => item && { partition: shard.partition, ...item })
  }
  return ids.map(() => undefined)
}

/** All that a key has in a store, or one id of it. A ledger needs the id. */
export async function* readKey(
  host: AdminHost,
  store: StoreInfo,
  givenKey: string | number,
  givenId?: string | number,
): AsyncGenerator<StoredItem> {
  const { backend } = host
  const { kind, name } = store
  const key = toKey(givenKey)
  const id = givenId === undefined ? undefined : toId(givenId)
  if (kind === 'ledger' && id !== undefined) {
    return yield* (await findInLedger(host, store, key, [id])).filter((item) => item !== undefined)
  }
  if (kind !== 'value' && kind !== 'map' && kind !== 'rows') {
    const why = kind === 'ledger' ? 'is a ledger, so give an id too' : `is of kind ${kind}, so list or export it`
    throw new ConfigError('BAD_OPTION', `Store "${name}" ${why}.`)
  }
  for (const shard of await shardsOf(host, store, key)) {
    const read = async (last: Row | undefined, limit: number): Promise<Row[]> =>
      id === undefined
        ? (await backend.readRanges(shard, [{ key, after: last?.subKey, limit }]))[0]
        : backend.readRows(shard, [{ key, subKey: id }])
    for await (const rows of pagesOf(PAGE, read)) yield* liveItems(host, shard, rows)
  }
}

/** A page at a time. It is no snapshot while the app runs. */
export async function* scanStore(host: AdminHost, store: StoreInfo): AsyncGenerator<StoredItem[]> {
  const shards = await shardsOf(host, store)
  let count = 0
  for (const shard of shards) {
    for await (const page of scanShard(host, store, shard)) {
      count += page.length
      host.onProgress?.(`${store.name}: ${count} values, in partition ${shard.partition + 1} of ${shards.length}`)
      yield page
    }
  }
}

async function* scanShard(host: AdminHost, store: StoreInfo, shard: Shard): AsyncGenerator<StoredItem[]> {
  const { backend } = host
  const { partition } = shard
  if (store.kind === 'ledger') {
    for await (const items of ledgerOf(host, store, shard).scan()) yield items.map((item) => ({ partition, ...item }))
  } else if (store.kind === 'queue') {
    for await (const { records } of scanQueue(backend, shard)) {
      yield records.map(({ key, id, text }) => ({ partition, key, id: id || undefined, value: decodeValue(text) }))
    }
  } else if (store.kind === 'deadlines') {
    for await (const page of pagesOf<Deadline>(PAGE, (last, size) => backend.readDeadlines(shard, last, size))) {
      yield page.map(({ key, dueAt }) => ({ partition, key, value: dueAt }))
    }
  } else {
    for await (const rows of pagesOf<Row>(PAGE, (last, size) => backend.scanRows(shard, last, size)))
      yield liveItems(host, shard, rows)
  }
}
