import { FencedError } from '../../core/errors.ts'
import { BLOCK_IDS_PER_MS, type Block } from '../backend.ts'
import type { CacheHost } from '../cache.ts'
import { BlockReader } from './block.ts'
import { type BlockSink, FreshEntries } from './fresh-entries.ts'

/** Blocks held at once while reading. They are not cached: readers take what they need and the rest goes. */
const READ_CHUNK = 64

interface Visit {
  found(block: BlockReader): void
  pruned?(): void
}

/** A ledger's blocks: appends new ones, and reads old ones for whoever asked. */
export class BlockLog {
  /** The lowest id that `findFirst` found or `cut` gave. No pending entry is in an earlier block. */
  firstId = Number.POSITIVE_INFINITY
  /** The highest id used so far. */
  lastId = 0
  readonly fresh = new FreshEntries()
  readonly #host: CacheHost
  #pinned = new Map<number, Buffer>()
  #wanted = new Map<number, Visit[]>()

  constructor(host: CacheHost) {
    this.#host = host
  }

  async findFirst(): Promise<void> {
    const [first] = await this.#host.reader.readBlocksAfter(this.#host.shard, 0, 1)
    if (first) this.firstId = first.id
  }

  /** Visits every stored block after `after`, in order. */
  async replay(after: number, visit: (id: number, block: BlockReader) => void): Promise<void> {
    this.lastId = after
    for (let full = true; full; ) {
      const blocks = await this.#host.reader.readBlocksAfter(this.#host.shard, this.lastId, READ_CHUNK)
      for (const { id, bytes } of blocks) visit(id, new BlockReader(bytes))
      this.lastId = blocks.at(-1)?.id ?? this.lastId
      full = blocks.length === READ_CHUNK
    }
  }

  /** The next `load` visits the block, in order of id. Without `pruned`, it fails if the block is gone. */
  want(id: number, found: Visit['found'], pruned?: Visit['pruned']): void {
    const visit = { found, pruned }
    const visits = this.#wanted.get(id)
    if (visits) visits.push(visit)
    else this.#wanted.set(id, [visit])
  }

  load(): Promise<void> | undefined {
    return this.#wanted.size === 0 ? undefined : this.#read()
  }

  /** Turns the fresh entries into blocks. */
  cut(now: number, sink: Omit<BlockSink, 'nextId'>): Block[] {
    const nextId = (): number => {
      this.lastId = Math.max(this.lastId + 1, Math.floor(now) * BLOCK_IDS_PER_MS)
      this.firstId = Math.min(this.firstId, this.lastId)
      return this.lastId
    }
    const blocks = this.fresh.cut({ ...sink, nextId })
    for (const { id, bytes } of blocks) this.#pinned.set(id, bytes)
    return blocks
  }

  acknowledge(): void {
    if (this.#pinned.size > 0) this.#pinned = new Map()
  }

  async #read(): Promise<void> {
    const { reader, shard } = this.#host
    const pinned = this.#pinned
    const wanted = [...this.#wanted].sort(([a], [b]) => a - b)
    this.#wanted = new Map()
    for (let at = 0; at < wanted.length; at += READ_CHUNK) {
      const chunk = wanted.slice(at, at + READ_CHUNK)
      const ids = chunk.map(([id]) => id).filter((id) => !pinned.has(id))
      const blocks = ids.length > 0 ? await reader.readBlocks(shard, ids) : []
      const stored = new Map(blocks.map(({ id, bytes }) => [id, bytes]))
      for (const [id, visits] of chunk) {
        const bytes = pinned.get(id) ?? stored.get(id)
        const block = bytes && new BlockReader(bytes)
        for (const { found, pruned } of visits) {
          if (block) found(block)
          else if (pruned) pruned()
          else throw new FencedError('STATE_MOVED', `Block ${id} of ledger "${shard.name}" is gone from MySQL.`)
        }
      }
    }
  }
}
