import type { LedgerWrites, PendingRow } from '../backend.ts'
import { type CacheHost, type Evictable, WriteSet } from '../cache.ts'
import type { BlockLog } from './block-log.ts'
import { type Entry, JOINS_PENDING, RESTARTS_PENDING } from './entry.ts'
import { PendingLog } from './pending-log.ts'

/** A shorter log is left alone, so that a batch of ordinary size is written once. */
export const COMPACT_AT = 1024
const COMPACTED_AT_ONCE = 64

/** A key's pending entries: its log, and then its fresh entries. */
interface List extends Evictable {
  readonly key: string
  log: PendingLog
  /** How many more entries it takes before it is looked at for compaction. */
  room: number
  /** It is known to hold nothing but one join for each id. */
  simple: boolean
  /** Whether the backend holds a row. */
  stored: boolean
}

/** Each key's pending entries. A row lists their blocks, so adding one reads nothing and settling rewrites nothing. */
export class PendingLists {
  bytes = 0
  dirtyBytes = 0
  readonly #host: CacheHost
  readonly #blocks: BlockLog
  readonly #lists = new Map<string, List>()
  readonly #writes = new WriteSet<List>()
  #wanted = new Set<string>()
  /** Logs whose blocks are being read. */
  readonly #reading = new Set<PendingLog>()
  /** Keys whose lists have run out of room. */
  readonly #long = new Set<string>()
  /** By key, then id: the lists that have been searched since the last cut. Later joins are not added. */
  readonly #searched = new Map<string, Map<string, Entry>>()

  constructor(host: CacheHost, blocks: BlockLog) {
    this.#host = host
    this.#blocks = blocks
  }

  /** Whether the key's list can be changed. If not, the next `load` fetches its row. */
  want(key: string): boolean {
    if (this.#lists.has(key)) return true
    this.#wanted.add(key)
    return false
  }

  /** Whether the key's list can be read. If not, loading the rows and blocks gets closer. */
  wantEntries(key: string): boolean {
    if (!this.want(key)) return false
    const list = this.#list(key)
    if (list.log.unread > 0 && !this.#reading.has(list.log)) this.#read(list)
    return list.log.unread === 0
  }

  load(): Promise<void> | undefined {
    if (this.#wanted.size === 0) return undefined
    const keys = [...this.#wanted]
    this.#wanted = new Set()
    return this.#host.reader.readPending(this.#host.shard, keys).then((rows) => {
      const rowOf = new Map(rows.map(({ key, blocks }) => [key, blocks]))
      for (const key of keys) {
        const log = new PendingLog([...(rowOf.get(key) ?? [])])
        const stored = rowOf.has(key)
        this.#lists.set(key, { key, log, room: COMPACT_AT - log.unread, simple: !stored, stored, cut: 0, used: false })
        this.bytes += log.bytes
      }
    })
  }

  /** The newest entry of each id that is pending, in the order in which the ids joined. The entries must be loaded. */
  entries(key: string): Entry[] {
    const list = this.#list(key)
    return list.simple ? this.#wholeLog(list) : stillPending(this.#wholeLog(list))
  }

  /** The id's entry, if it is pending and has not joined since the last cut. The entries must be loaded. */
  entry(key: string, id: string): Entry | undefined {
    if (!this.#searched.has(key)) {
      this.#searched.set(key, new Map(this.entries(key).map((entry) => [entry.id, entry])))
      this.#host.journal.record(() => this.#searched.delete(key))
    }
    return this.#searched.get(key)?.get(id)
  }

  /** Whether the key's list began before this block. The list must be loaded. */
  beganBefore(key: string, block: number): boolean {
    return this.#list(key).log.blocks[0] < block
  }

  /** Takes note of a fresh leave. */
  left(key: string): void {
    this.#searched.delete(key)
    this.joined(key, false)
  }

  /** Takes note of a fresh join. `isNew` says that the ledger has no other entry with its id. */
  joined(key: string, isNew: boolean): void {
    const list = this.#change(key)
    list.simple &&= isNew
    if (--list.room <= 0) this.#long.add(key)
  }

  settle(key: string): void {
    const list = this.#change(key)
    const { log, room, simple } = list
    const { fresh } = this.#blocks
    fresh.settle(key)
    this.#replace(list, new PendingLog([]), COMPACT_AT, true)
    this.#host.journal.record(() => {
      fresh.removeNewest(key)
      this.#replace(list, log, room, simple)
    })
  }

  get mayCompact(): boolean {
    return this.#long.size > 0
  }

  /** Rewrites long logs as just their pending entries, for the next cut to store. Call it between steps. */
  async compact(): Promise<void> {
    const keys = [...this.#long.values().take(COMPACTED_AT_ONCE)]
    for (const key of keys) this.#long.delete(key)
    while (keys.filter((key) => !this.wantEntries(key)).length > 0) {
      await Promise.all([this.load(), this.#blocks.load()])
    }
    for (const key of keys) this.#compact(key)
  }

  /** Hears of fresh entries as a cut puts them in a block. */
  logged(key: string, block: number, text: string): void {
    this.#resize(this.#lists.get(key) as List, (log) => log.add(block, text))
  }

  cut(): LedgerWrites['pending'] {
    const put: PendingRow[] = []
    const remove: string[] = []
    for (const list of this.#writes.cut()) {
      const { key, log } = list
      if (log.blocks.length > 0) put.push({ key, blocks: [...log.blocks] })
      else if (list.stored) remove.push(key)
      list.stored = log.blocks.length > 0
    }
    this.dirtyBytes = 0
    this.#searched.clear()
    return { put, remove }
  }

  acknowledge(): void {
    this.#writes.acknowledge()
  }

  shrink(bytes: number, hard: boolean): void {
    const target = this.bytes - bytes
    if (bytes > 0) this.#searched.clear()
    for (const list of this.#lists.values()) {
      if (this.bytes <= target) return
      this.#resize(list, (log) => log.pack())
    }
    for (const [key, list] of this.#lists) {
      if (this.bytes <= target) return
      if (this.#reading.has(list.log)) continue
      // A key that changes in every checkpoint is never evicted, so its entries must be able to go alone.
      if (hard) this.#resize(list, (log) => log.forget())
      if (!this.#writes.mayEvict(list, hard)) continue
      this.#lists.delete(key)
      this.bytes -= list.log.bytes
    }
  }

  #list(key: string): List {
    const list = this.#lists.get(key) as List
    list.used = true
    return list
  }

  #change(key: string): List {
    const list = this.#list(key)
    if (this.#writes.add(list)) this.dirtyBytes += list.log.rowBytes
    return list
  }

  #replace(list: List, log: PendingLog, room: number, simple: boolean): void {
    this.bytes += log.bytes - list.log.bytes
    this.#searched.delete(list.key)
    list.log = log
    list.room = room
    list.simple = simple
  }

  #resize({ log }: List, change: (log: PendingLog) => void): void {
    const before = log.bytes
    change(log)
    this.bytes += log.bytes - before
  }

  #wholeLog({ key, log }: List): Entry[] {
    const entries = log.entries(this.#blocks.fresh.pendingLog(key))
    const restart = entries.findLastIndex(({ flags }) => flags & RESTARTS_PENDING)
    return restart > 0 ? entries.slice(restart) : entries
  }

  #compact(key: string): void {
    const list = this.#list(key)
    const { blocks } = list.log
    const log = this.#wholeLog(list)
    const pending = stillPending(log)
    list.room = Math.max(COMPACT_AT, pending.length)
    if (blocks.length === 0 || (2 * pending.length > log.length && blocks.length < COMPACT_AT)) return

    const { fresh } = this.#blocks
    fresh.settle(key)
    // The copies are not indexed, so the first block stays listed: `beganBefore` must cover the originals.
    this.#replace(this.#change(key), new PendingLog(pending.length > 0 ? [blocks[0]] : [], 0), list.room, true)
    for (const [at, entry] of pending.entries()) {
      fresh.add(key, at === 0 ? JOINS_PENDING | RESTARTS_PENDING : JOINS_PENDING, entry.id, entry.version, entry)
    }
  }

  #read(list: List): void {
    const { key, log } = list
    const unread = log.blocks.slice(0, log.unread)
    let text = ''
    this.#reading.add(log)
    for (const blockId of unread) {
      this.#blocks.want(blockId, (block) => {
        text += block.section(key).toString('latin1')
        if (blockId !== unread.at(-1)) return
        if (list.log === log) this.#resize(list, () => log.fill(text))
        this.#reading.delete(log)
      })
    }
  }
}

function stillPending(log: readonly Entry[]): Entry[] {
  const entries = new Map<string, Entry>()
  for (const entry of log) {
    if (entry.flags & JOINS_PENDING) entries.set(entry.id, entry)
    else entries.delete(entry.id)
  }
  return [...entries.values()]
}
