import { FencedError } from '../../core/errors.ts'
import { KIB } from '../../core/units.ts'
import type { Row, RowKey, Shard, StateChanges } from '../backend.ts'
import type { Cache, CacheHost } from '../cache.ts'
import { type QueueStore, recordsName } from '../stores.ts'
import {
  CHUNK_SLOTS,
  Chunk,
  type Entry,
  type QueuedRecord,
  recordBytes,
  subKeyOf,
  type Ticket,
  ticketBytes,
} from './chunk.ts'

const CHUNK_BYTES = 64 * KIB
/** How many chunks' tickets one query reads. */
const PAGE = 64
/** How many chunks' records one load reads. */
const MOST_WANTED = 16
/** A chunk's records are written again once this share of them is left, so that a slow one keeps few others stored. */
const COMPACT_AT = 1 / 4
const NEXT_ID: RowKey = { key: 'next', subKey: '' }

function rowKeyOf({ id }: Chunk): RowKey {
  return { key: '', subKey: subKeyOf(id) }
}

function rowOf(key: RowKey, value: string): Row {
  return { ...key, value, expiresAt: Number.POSITIVE_INFINITY }
}

/**
 * The records that wait in one step of one task, in order of arrival. Records are read when their turn nears. So are
 * tickets, where records leave in order; otherwise all tickets stay in memory. Changes are not journalled.
 */
export class QueueCache implements Cache {
  /** The part of `bytes` that is tickets. */
  ticketBytes = 0
  dirtyBytes = 0
  /** The number of the next cut, and of the last one that is durable. */
  nextCut = 1
  durableCut = 0
  readonly #host: CacheHost
  readonly #recordsShard: Shard
  readonly #inOrder: boolean
  readonly #chunks = new Map<number, Chunk>()
  readonly #wanted = new Set<Chunk>()
  #dirty: Chunk[] = []
  #recordBytes = 0
  /** No chunk before this one is left. */
  #firstId = 0
  #nextId = 0
  /** Takes records until it is full or cut. */
  #open: Chunk | undefined
  #openBytes = 0

  private constructor(host: CacheHost, { name, inOrder }: QueueStore) {
    this.#host = host
    this.#recordsShard = { name: recordsName(name), partition: host.shard.partition }
    this.#inOrder = inOrder
  }

  static async open(host: CacheHost, store: QueueStore): Promise<QueueCache> {
    const queue = new QueueCache(host, store)
    const [next] = await host.reader.readRows(host.shard, [NEXT_ID])
    queue.#nextId = Number(next?.value ?? 0)
    let page = await queue.#readTickets(0)
    queue.#firstId = page.at(0)?.id ?? queue.#nextId
    while (!store.inOrder && page.length === PAGE) page = await queue.#readTickets(page[PAGE - 1].id + 1)
    return queue
  }

  get bytes(): number {
    return this.ticketBytes + this.#recordBytes
  }

  /** The oldest entry. It is exact once `load` has nothing to fetch. */
  get first(): Entry | undefined {
    return this.#chunks.get(this.#firstId)?.entries.find((entry) => entry !== undefined)
  }

  /** No entry has a higher `turnOf`. */
  get lastTurn(): number {
    return this.#nextId * CHUNK_SLOTS
  }

  /** Oldest first, as far as they are in memory. */
  *entries(): Generator<Entry> {
    if (!this.#inOrder) for (const chunk of this.#chunks.values()) yield* chunk.live
    else for (let id = this.#firstId; this.#chunks.has(id); id++) yield* (this.#chunks.get(id) as Chunk).live
  }

  add(ticket: Ticket, record: QueuedRecord): Entry {
    if (!this.#open || this.#open.entries.length === CHUNK_SLOTS || this.#openBytes >= CHUNK_BYTES) {
      this.#open = new Chunk(this.#nextId++, this.nextCut)
      this.#openBytes = 0
      this.#chunks.set(this.#open.id, this.#open)
    }
    const bytes = recordBytes(record)
    this.#openBytes += bytes
    this.#recordBytes += bytes
    this.dirtyBytes += bytes
    this.ticketBytes += ticketBytes(ticket)
    this.touch(this.#open)
    return this.#open.put(this.#open.entries.length, ticket, record)
  }

  /** One of its tickets has changed. */
  touch(chunk: Chunk): void {
    if (chunk.cut === this.nextCut) return
    chunk.cut = this.nextCut
    this.#dirty.push(chunk)
    this.dirtyBytes += KIB
  }

  finish(entry: Entry): void {
    const { chunk } = entry
    const bytes = this.#unload(entry)
    if (chunk.stored === 0) this.dirtyBytes -= bytes
    this.ticketBytes -= ticketBytes(entry)
    chunk.entries[entry.slot] = undefined
    this.touch(chunk)
    if (--chunk.count > 0) return
    this.#chunks.delete(chunk.id)
    if (chunk === this.#open) this.#open = undefined
    if (this.#inOrder) this.#firstId++
    else while (this.#firstId < this.#nextId && !this.#chunks.has(this.#firstId)) this.#firstId++
  }

  /** Whether the entry's record will be in memory after the next `load`, which fetches only so many. */
  want({ chunk }: Entry): boolean {
    if (!chunk.loaded && this.#wanted.size < MOST_WANTED) this.#wanted.add(chunk)
    return chunk.loaded || this.#wanted.has(chunk)
  }

  load(): Promise<unknown> | undefined {
    const paging = this.#firstId < this.#nextId && !this.#chunks.has(this.#firstId) ? this.#page() : undefined
    return this.#wanted.size === 0 ? paging : Promise.all([paging, this.#readRecords()])
  }

  cut(changes: StateChanges): void {
    const tickets: Row[] = []
    const records: Row[] = []
    const remove: RowKey[] = []
    if (this.#dirty.some(({ count, stored }) => count > 0 && stored === 0))
      tickets.push(rowOf(NEXT_ID, String(this.#nextId)))
    for (const chunk of this.#dirty) {
      if (chunk.count === 0) {
        if (chunk.stored > 0) remove.push(rowKeyOf(chunk))
        continue
      }
      if (chunk.stored === 0 || (chunk.loaded && chunk.count <= COMPACT_AT * chunk.stored)) {
        chunk.stored = chunk.count
        records.push(rowOf(rowKeyOf(chunk), chunk.recordsText()))
      }
      tickets.push(rowOf(rowKeyOf(chunk), chunk.ticketsText()))
    }
    if (tickets.length + remove.length > 0) changes.rows.set(this.#host.shard.name, { put: tickets, remove })
    if (records.length + remove.length > 0) changes.rows.set(this.#recordsShard.name, { put: records, remove })
    this.#dirty = []
    this.#open = undefined
    this.dirtyBytes = 0
    this.nextCut++
  }

  acknowledge(): void {
    this.durableCut = this.nextCut - 1
  }

  /** The newest go first, since their turn comes last. */
  shrink(bytes: number): void {
    const target = this.bytes - bytes
    for (const chunk of [...this.#chunks.values()].sort((a, b) => b.id - a.id)) {
      if (this.bytes <= target) return
      if (chunk.firstCut > this.durableCut) continue
      for (const entry of chunk.live) this.#unload(entry)
      chunk.loaded = false
      if (!this.#inOrder || chunk.id === this.#firstId || chunk.cut > this.durableCut) continue
      for (const entry of chunk.live) this.ticketBytes -= ticketBytes(entry)
      this.#chunks.delete(chunk.id)
    }
  }

  #unload(entry: Entry): number {
    const bytes = entry.record ? recordBytes(entry.record) : 0
    this.#recordBytes -= bytes
    entry.record = undefined
    return bytes
  }

  async #page(): Promise<void> {
    await this.#readTickets(this.#firstId)
    if (!this.#chunks.has(this.#firstId)) throw this.#moved()
  }

  async #readTickets(fromId: number): Promise<Chunk[]> {
    const { reader, shard } = this.#host
    const after = fromId === 0 ? undefined : subKeyOf(fromId - 1)
    const [rows] = await reader.readRanges(shard, [{ key: '', after, limit: PAGE }])
    const page = rows.map((row) => Chunk.ofTickets(row))
    for (const chunk of page.filter(({ id }) => !this.#chunks.has(id))) {
      this.#chunks.set(chunk.id, chunk)
      for (const entry of chunk.live) this.ticketBytes += ticketBytes(entry)
    }
    return page
  }

  async #readRecords(): Promise<void> {
    const wanted = [...this.#wanted]
    this.#wanted.clear()
    const rows = await this.#host.reader.readRows(this.#recordsShard, wanted.map(rowKeyOf))
    const texts = new Map(rows.map(({ subKey, value }) => [Number(subKey), value]))
    for (const chunk of wanted) {
      if (!chunk.fill(texts.get(chunk.id) ?? '')) throw this.#moved()
      for (const { record } of chunk.live) this.#recordBytes += recordBytes(record as QueuedRecord)
    }
  }

  #moved(): FencedError {
    return new FencedError('STATE_MOVED', `Records that waited in step "${this.#host.shard.name}" are gone from MySQL.`)
  }
}
