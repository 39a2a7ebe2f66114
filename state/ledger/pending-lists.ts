import type { LedgerWrites, PendingRow } from '../backend.ts'
import { type CacheHost, type Evictable, WriteSet } from '../cache.ts'
import { JOINS_PENDING, RESTARTS_PENDING } from './block.ts'
import type { BlockLog } from './block-log.ts'
import { Entry } from './entry.ts'
import { logIn, pack, unpack } from './packed-log.ts'

const LIST_BYTES = 400
const BLOCK_ID_BYTES = 16
/** A shorter log is left alone, so that a batch of ordinary size is written once. */
export const COMPACT_AT = 1024
const COMPACTED_AT_ONCE = 64
/** Fewer entries are not worth packing. */
const PACK_AT = 16
const PACKED_BYTES = 200

/** A key's pending entries since it last settled, as a log of joins and leaves. */
interface List {
  /** The blocks that hold the log. */
  readonly blocks: number[]
  /** How many of the first blocks hold entries that are not in `log`. */
  unread: number
  /** Stored entries that come before `log`. There are none while any block is unread. */
  packed: Buffer[]
  log: Entry[]
  /** Of `packed` and `log`. */
  logBytes: number
  /** How many more entries the log takes before it is looked at for compaction. */
  room: number
  /** The whole log is in memory, and it is known to hold nothing but one join for each id. */
  simple: boolean
  settled: boolean
}

interface Holder extends Evictable {
  readonly key: string
  list: List
  /** Whether the backend holds a row. */
  stored: boolean
}

function newList(blocks: readonly number[] = []): List {
  const room = COMPACT_AT - blocks.length
  return {
    blocks: [...blocks],
    unread: blocks.length,
    packed: [],
    log: [],
    logBytes: 0,
    room,
    simple: blocks.length === 0,
    settled: false,
  }
}

function sizeOf({ blocks, logBytes }: List): number {
  return LIST_BYTES + blocks.length * BLOCK_ID_BYTES + logBytes
}

/** Each key's pending entries. A row lists their blocks, so adding one reads nothing and settling rewrites nothing. */
export class PendingLists {
  bytes = 0
  dirtyBytes = 0
  readonly #host: CacheHost
  readonly #blocks: BlockLog
  readonly #holders = new Map<string, Holder>()
  readonly #writes = new WriteSet<Holder>()
  #wanted = new Set<string>()
  /** Lists whose blocks are being read. */
  readonly #reading = new Set<List>()
  /** Keys whose logs have run out of room. */
  readonly #long = new Set<string>()

  constructor(host: CacheHost, blocks: BlockLog) {
    this.#host = host
    this.#blocks = blocks
  }

  /** Whether the key's list can be changed. If not, the next `load` fetches its row. */
  want(key: string): boolean {
    if (this.#holders.has(key)) return true
    this.#wanted.add(key)
    return false
  }

  /** Whether the key's list can be read. If not, loading the rows and blocks gets closer. */
  wantEntries(key: string): boolean {
    if (!this.want(key)) return false
    const { list } = this.#holder(key)
    if (list.packed.length > 0) {
      const unpacked = list.packed.splice(0).flatMap((packed) => unpack(key, packed, list.blocks[0]))
      this.#setLog(list, unpacked.concat(list.log))
    }
    if (list.unread > 0 && !this.#reading.has(list)) this.#read(key, list)
    return list.unread === 0
  }

  load(): Promise<void> | undefined {
    if (this.#wanted.size === 0) return undefined
    const keys = [...this.#wanted]
    this.#wanted = new Set()
    return this.#host.reader.readPending(this.#host.shard, keys).then((rows) => {
      const stored = new Map(rows.map(({ key, blocks }) => [key, blocks]))
      for (const key of keys) {
        const list = newList(stored.get(key))
        this.#holders.set(key, { key, list, stored: stored.has(key), cut: 0, used: false })
        this.bytes += sizeOf(list)
      }
    })
  }

  /** The newest entry of each id that is pending, in the order in which the ids joined. */
  entries(key: string): readonly Entry[] {
    const { log, simple } = this.#holder(key).list
    if (simple) return log
    const entries = new Map<string, Entry>()
    for (const entry of log) {
      if (entry.flags & JOINS_PENDING) entries.set(entry.id, entry)
      else entries.delete(entry.id)
    }
    return [...entries.values()]
  }

  /** Whether the key's list began before this block. The list must be loaded. */
  beganBefore(key: string, block: number): boolean {
    return this.#holder(key).list.blocks[0] < block
  }

  /** The id's newest entry, if it is pending. The entries must be loaded. */
  entry(key: string, id: string): Entry | undefined {
    const entry = this.#holder(key).list.log.findLast((each) => each.id === id)
    return entry && entry.flags & JOINS_PENDING ? entry : undefined
  }

  /** `isNew` says that the ledger has no other entry with this id. */
  append(entry: Entry, isNew: boolean): void {
    const { key, list } = this.#change(entry.key)
    // One string for all the key's entries, not one each.
    entry.key = key
    list.simple &&= isNew
    this.#log(list, entry)
    if (--list.room <= 0) this.#long.add(entry.key)
    this.#host.journal.record(() => {
      list.log.pop()
      this.#account(list, -entry.bytes)
    })
  }

  settle(key: string): void {
    const holder = this.#change(key)
    const { list } = holder
    this.#replace(holder, newList())
    this.#host.journal.record(() => this.#replace(holder, list))
  }

  get mayCompact(): boolean {
    return this.#long.size > 0
  }

  /** Rewrites long logs as just their pending entries, and returns those for the next cut. Call it between steps. */
  async compact(): Promise<Entry[]> {
    const keys = [...this.#long.values().take(COMPACTED_AT_ONCE)]
    while (keys.filter((key) => !this.wantEntries(key)).length > 0) {
      await Promise.all([this.load(), this.#blocks.load()])
    }
    for (const key of keys) this.#long.delete(key)
    return keys.flatMap((key) => this.#compact(key))
  }

  /** `entries` have just been given their blocks. */
  cut(entries: readonly Entry[]): LedgerWrites['pending'] {
    for (const { list, block } of entries) {
      if (!list || list.settled || list.blocks.at(-1) === block) continue
      list.blocks.push(block)
      this.bytes += BLOCK_ID_BYTES
    }
    const put: PendingRow[] = []
    const remove: string[] = []
    for (const holder of this.#writes.cut()) {
      const { key, list } = holder
      if (list.blocks.length > 0) put.push({ key, blocks: [...list.blocks] })
      else if (holder.stored) remove.push(key)
      holder.stored = list.blocks.length > 0
    }
    this.dirtyBytes = 0
    return { put, remove }
  }

  acknowledge(): void {
    this.#writes.acknowledge()
  }

  shrink(bytes: number, hard: boolean): void {
    const target = this.bytes - bytes
    for (const { key, list } of this.#holders.values()) {
      if (this.bytes <= target) return
      if (list.unread === 0 && list.log.length >= PACK_AT) this.#pack(key, list)
    }
    for (const [key, holder] of this.#holders) {
      if (this.bytes <= target) return
      if (this.#reading.has(holder.list)) continue
      if (hard) this.#forgetDurable(holder.list)
      if (!this.#writes.mayEvict(holder, hard)) continue
      this.#holders.delete(key)
      this.bytes -= sizeOf(holder.list)
    }
  }

  #holder(key: string): Holder {
    const holder = this.#holders.get(key) as Holder
    holder.used = true
    return holder
  }

  #change(key: string): Holder {
    const holder = this.#holder(key)
    if (this.#writes.add(holder)) this.dirtyBytes += sizeOf(holder.list) - holder.list.logBytes
    return holder
  }

  #replace(holder: Holder, list: List): void {
    this.bytes += sizeOf(list) - sizeOf(holder.list)
    holder.list.settled = true
    holder.list = list
    list.settled = false
  }

  #log(list: List, entry: Entry): void {
    entry.list = list
    list.log.push(entry)
    this.#account(list, entry.bytes)
  }

  #setLog(list: List, log: Entry[]): void {
    list.log = log
    const packedBytes = list.packed.reduce((sum, { length }) => sum + PACKED_BYTES + length, 0)
    this.#account(list, log.reduce((sum, entry) => sum + entry.bytes, packedBytes) - list.logBytes)
  }

  #account(list: List, bytes: number): void {
    list.logBytes += bytes
    if (!list.settled) this.bytes += bytes
  }

  #compact(key: string): Entry[] {
    const { list } = this.#holder(key)
    const { blocks, log } = list
    const pending = this.entries(key)
    list.room = Math.max(COMPACT_AT, pending.length)
    if (blocks.length === 0 || (2 * pending.length > log.length && blocks.length < COMPACT_AT)) return []

    // The copies are not indexed, so the first block stays listed: `beganBefore` must cover the originals.
    const next = { ...newList(pending.length > 0 ? [blocks[0]] : []), unread: 0, room: list.room }
    this.#replace(this.#change(key), next)
    for (const { id, version, text } of pending) {
      const flags = next.log.length === 0 ? JOINS_PENDING | RESTARTS_PENDING : JOINS_PENDING
      this.#log(next, new Entry(key, id, version, flags, text))
    }
    return next.log
  }

  #read(key: string, list: List): void {
    const earlier: Entry[] = []
    this.#reading.add(list)
    list.blocks.slice(0, list.unread).forEach((blockId, at) => {
      this.#blocks.want(blockId, (block) => {
        for (const entry of logIn(block, key, blockId)) earlier.push(entry)
        if (at < list.unread - 1) return
        const log = earlier.concat(list.log)
        const restart = log.findLastIndex(({ flags }) => flags & RESTARTS_PENDING)
        this.#setLog(list, restart > 0 ? log.slice(restart) : log)
        list.unread = 0
        this.#reading.delete(list)
      })
    })
  }

  #pack(key: string, list: List): void {
    const { durableId } = this.#blocks
    const count = list.log.findLastIndex(({ block }) => block > 0 && block <= durableId) + 1
    if (count < PACK_AT) return
    list.packed.push(pack(key, list.log.slice(0, count)))
    this.#setLog(list, list.log.slice(count))
  }

  /** A key that changes in every checkpoint is never evicted, so its older entries must be able to go alone. */
  #forgetDurable(list: List): void {
    const { durableId } = this.#blocks
    const log = list.log.filter(({ block }) => block === 0 || block > durableId)
    list.packed = []
    this.#setLog(list, log)
    list.simple = false
    list.unread = list.blocks.findLastIndex((block) => block <= durableId) + 1
  }
}
