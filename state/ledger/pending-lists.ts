import type { LedgerWrites, PendingRow } from '../backend.ts'
import { type CacheHost, type Evictable, WriteSet } from '../cache.ts'
import { JOINS_PENDING, LEAVES_PENDING } from './block.ts'
import type { BlockLog } from './block-log.ts'
import { Entry } from './entry.ts'

const LIST_BYTES = 400
const BLOCK_ID_BYTES = 16

/** A key's pending entries since it last settled, as a log of joins and leaves. */
interface List {
  /** The blocks that hold the log. */
  readonly blocks: number[]
  /** How many of the first blocks hold entries that are not in `log`. */
  unread: number
  log: Entry[]
  logBytes: number
  settled: boolean
}

interface Holder extends Evictable {
  readonly key: string
  list: List
  /** Whether the backend holds a row. */
  stored: boolean
}

function newList(blocks: readonly number[] = []): List {
  return { blocks: [...blocks], unread: blocks.length, log: [], logBytes: 0, settled: false }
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
  entries(key: string): Entry[] {
    const entries = new Map<string, Entry>()
    for (const entry of this.#holder(key).list.log) {
      if (entry.flags & JOINS_PENDING) entries.set(entry.id, entry)
      else entries.delete(entry.id)
    }
    return [...entries.values()]
  }

  append(entry: Entry): void {
    const { list } = this.#change(entry.key)
    entry.list = list
    list.log.push(entry)
    this.#account(list, entry.bytes)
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
    for (const [key, holder] of this.#holders) {
      if (this.bytes <= target) return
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

  #account(list: List, bytes: number): void {
    list.logBytes += bytes
    this.bytes += bytes
  }

  #read(key: string, list: List): void {
    const earlier: Entry[] = []
    this.#reading.add(list)
    list.blocks.slice(0, list.unread).forEach((blockId, at) => {
      this.#blocks.want(blockId, (block) => {
        for (const { id, version, flags, text } of block.entries(key, JOINS_PENDING | LEAVES_PENDING)) {
          const entry = new Entry(key, id, version, flags, text)
          entry.block = blockId
          earlier.push(entry)
          this.#account(list, entry.bytes)
        }
        if (at < list.unread - 1) return
        list.log = earlier.concat(list.log)
        list.unread = 0
        this.#reading.delete(list)
      })
    })
  }

  /** A key that changes in every checkpoint is never evicted, so its older entries must be able to go alone. */
  #forgetDurable(list: List): void {
    const { durableId } = this.#blocks
    list.log = list.log.filter(({ block }) => block === 0 || block > durableId)
    list.unread = list.blocks.findLastIndex((block) => block <= durableId) + 1
    this.#account(list, list.log.reduce((sum, entry) => sum + entry.bytes, 0) - list.logBytes)
  }
}
