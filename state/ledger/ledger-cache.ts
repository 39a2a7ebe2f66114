import { StopError } from '../../core/errors.ts'
import { BLOCK_IDS_PER_MS, type PageId, type Run, type StateChanges } from '../backend.ts'
import type { Cache, CacheHost } from '../cache.ts'
import type { BlockReader } from './block.ts'
import { BlockLog } from './block-log.ts'
import { type Entry, IN_PENDING_LOG, INDEXED, JOINS_PENDING, LEAVES_PENDING } from './entry.ts'
import type { Hash, IdHasher } from './id-hasher.ts'
import { ENTRY_BYTES, type Location } from './index-entries.ts'
import { IndexTable } from './index-table.ts'
import { PendingLists } from './pending-lists.ts'
import { RunList, UNKNOWN } from './run-list.ts'
import { ValueCodec } from './value-codec.ts'

/** The tail becomes a run at either limit, which bounds what a takeover replays. */
export interface TailLimits {
  readonly ids: number
  readonly blocks: number
}

const TAIL_LIMITS: TailLimits = { ids: 200_000, blocks: 2048 }
/** A tail this small is not worth a run, however short memory is. */
const SMALL_TAIL_BYTES = 256 * 1024
const LARGE_TAIL_BYTES = 4 * 1024 * 1024
/** A page of no run. It exists once a pending list has been stored, so that other ledgers never look for one. */
const USES_PENDING: PageId = { run: 0, page: 0 }
/** Another, which holds the shapes of the ledger's values. */
export const SHAPES: PageId = { run: 0, page: 1 }

/** The lookup of one id. It is good until the next cut. */
export interface Probe {
  readonly key: string
  readonly id: string
  readonly hash: Hash
  /** The stored value is wanted unless its version is at least this. NaN always wants it. */
  readonly version: number
  /** Expiry is judged at the time of the first lookup, so that passing time cannot call for another load. */
  askedAt: number | undefined
  inRuns: Location | undefined | typeof UNKNOWN
  /** The index outlives its blocks when the retention has been raised since they were pruned. */
  prunedBlock: number
  /** The stored entry, once read. */
  entry: Entry | undefined
}

export function wantsValue(probe: Probe, found: Location): boolean {
  return !(found.version >= probe.version)
}

/**
 * One task's share of a ledger store. Entries are appended to blocks. The index of the newest blocks, the tail, is
 * only in memory, and a takeover rebuilds it; older ids are in runs.
 */
export class LedgerCache implements Cache {
  readonly pending: PendingLists
  readonly #host: CacheHost
  readonly #retentionMs: number
  readonly #hasher: IdHasher
  readonly #limits: TailLimits
  readonly #blocks: BlockLog
  readonly #runs: RunList
  #codec = new ValueCodec()
  /** It points at a fresh entry with that entry's start, negated. */
  #tail = new IndexTable()
  #tailBlocks: number[] = []
  #shortOfMemory = false
  #mayMerge = false
  #usesPending = false

  private constructor(host: CacheHost, retentionMs: number, hasher: IdHasher, limits: TailLimits, runs: Run[]) {
    this.#host = host
    this.#retentionMs = retentionMs
    this.#hasher = hasher
    this.#limits = limits
    this.#blocks = new BlockLog(host)
    this.#runs = new RunList(host, retentionMs, runs)
    this.pending = new PendingLists(host, this.#blocks)
  }

  /** With `onlyKey`, it can answer for no other key, and must not be cut. */
  static async open(
    host: CacheHost,
    retentionMs: number,
    hasher: IdHasher,
    now: number,
    limits = TAIL_LIMITS,
    onlyKey?: string,
  ): Promise<LedgerCache> {
    const { reader, shard } = host
    const [runs, marks] = await Promise.all([reader.readRuns(shard), reader.readPages(shard, [USES_PENDING])])
    const ledger = new LedgerCache(host, retentionMs, hasher, limits, runs)
    ledger.#usesPending = marks.length > 0
    if (ledger.#usesPending) await ledger.#blocks.findFirst()
    const after = Math.max(runs.at(-1)?.newest ?? 0, ledger.#expiredBefore(now) - 1)
    await ledger.#blocks.replay(after, (blockId, block) => {
      ledger.#tailBlocks.push(blockId)
      for (const key of onlyKey === undefined ? block.keys() : [onlyKey]) {
        for (const { id, version } of block.indexed(key)) ledger.#tail.set(hasher.hash(key, id), version, blockId)
      }
    })
    // Read last, so that they cover every block above even while the owner goes on writing.
    const [shapes] = await reader.readPages(shard, [SHAPES])
    ledger.#codec = new ValueCodec(shapes?.bytes)
    return ledger
  }

  get bytes(): number {
    // A tail that the next cut will store is as good as freed.
    return (
      (this.#shortOfMemory ? 0 : this.#tail.bytes) + this.#runs.bytes + this.pending.bytes + this.#blocks.fresh.bytes
    )
  }

  get dirtyBytes(): number {
    return (
      (this.#shortOfMemory ? this.#tail.count * ENTRY_BYTES : 0) +
      this.#runs.dirtyBytes +
      this.#blocks.fresh.dirtyBytes +
      this.pending.dirtyBytes
    )
  }

  probe(key: string, id: string, version: number): Probe {
    const hash = this.#hasher.hash(key, id)
    return { key, id, hash, version, askedAt: undefined, inRuns: UNKNOWN, prunedBlock: 0, entry: undefined }
  }

  /** Whether `locate` and `entryOf` can answer for the probe. If not, the next `load` gets closer. */
  want(probe: Probe, now: number): boolean {
    const found = this.locate(probe, now)
    if (found === UNKNOWN) return false
    if (!found || found.block < 0 || probe.entry || !wantsValue(probe, found)) return true
    const read = (block: BlockReader): void => {
      probe.entry = block.find(probe.key, probe.id)?.detach()
      if (probe.entry) return
      const where = `Block ${found.block} of ledger "${this.#host.shard.name}"`
      throw new StopError('STATE_DAMAGED', `${where} lacks an id that its index lists. Restore MySQL from a backup.`)
    }
    this.#blocks.want(found.block, read, () => {
      probe.prunedBlock = found.block
    })
    return false
  }

  /** An entry is found until its retention has passed, and after that for as long as it is pending. */
  locate(probe: Probe, now: number): Location | undefined | typeof UNKNOWN {
    let found: Location | undefined | typeof UNKNOWN = this.#tail.get(probe.hash)
    if (!found) {
      if (probe.inRuns === UNKNOWN) probe.inRuns = this.#runs.find(probe.hash)
      found = probe.inRuns
    }
    if (typeof found === 'object' && found.block === probe.prunedBlock) return undefined
    probe.askedAt ??= now
    const expiredBefore = this.#expiredBefore(probe.askedAt)
    if (found === UNKNOWN || (found && (found.block < 0 || found.block >= expiredBefore))) return found
    return this.#usesPending && this.#blocks.firstId < expiredBefore
      ? this.#locateOverdue(probe, expiredBefore)
      : undefined
  }

  entryOf(probe: Probe, { block }: Location): Entry | undefined {
    return block < 0 ? this.#blocks.fresh.at(-block) : probe.entry
  }

  /** A new copy on each call. */
  read(entry: Entry): unknown {
    return this.#codec.unpack(entry)
  }

  /**
   * With `pending`, the entry also joins the key's pending list, or replaces the id's entry there. `probe` is the id's,
   * if it was looked up. Returns the value's size as text.
   */
  put(key: string, id: string, version: number, value: unknown, pending: boolean, probe?: Probe): number {
    const { fresh } = this.#blocks
    const packed = this.#codec.pack(value)
    const hash = probe?.hash ?? this.#hasher.hash(key, id)
    const before = this.#tail.get(hash)
    const position = this.#tail.set(hash, version, -fresh.next)
    fresh.add(key, pending ? INDEXED | JOINS_PENDING : INDEXED, id, version, packed, position)
    if (pending) this.pending.joined(key, !before && probe !== undefined && probe.inRuns === undefined && !probe.entry)
    this.#host.journal.record(() => {
      fresh.removeNewest(key)
      if (before) this.#tail.set(hash, before.version, before.block)
      else this.#tail.removeNewest()
    })
    return packed.size
  }

  /** Adds an entry of another ledger, to do here what `flags` say. It cannot be rolled back. */
  adopt(key: string, flags: number, { id, version }: Entry, value: unknown): void {
    const { fresh } = this.#blocks
    const position = flags & INDEXED ? this.#tail.set(this.#hasher.hash(key, id), version, -fresh.next) : 0
    fresh.add(key, flags, id, version, flags & LEAVES_PENDING ? undefined : this.#codec.pack(value), position)
    if (flags & IN_PENDING_LOG) this.pending.joined(key, false)
  }

  /** Takes the id off the key's pending list. The ledger still remembers it. */
  withdraw(key: string, id: string): void {
    const { fresh } = this.#blocks
    fresh.add(key, LEAVES_PENDING, id)
    this.pending.left(key)
    this.#host.journal.record(() => fresh.removeNewest(key))
  }

  load(): Promise<unknown> | undefined {
    const loads = [this.pending.load(), this.#runs.load(), this.#blocks.load()]
    return loads.some(Boolean) ? Promise.all(loads) : undefined
  }

  /** Merges runs and compacts pending lists, for the next checkpoint to store. Call it between steps. */
  tidy(): Promise<void> | undefined {
    return this.#mayMerge || this.pending.mayCompact ? this.#tidy() : undefined
  }

  cut(changes: StateChanges, now: number): void {
    const blocks = this.#blocks.cut(now, {
      indexed: (position, block) => this.#tail.entries.setBlock(position, block),
      pending: (key, block, log) => this.pending.logged(key, block, log),
    })
    for (const { id } of blocks) this.#tailBlocks.push(id)
    if (this.#tailIsFull()) this.#storeTail()

    let { runs, pages } = this.#runs.cut(this.#expiredBefore(now))
    const pending = this.pending.cut()
    if (!this.#usesPending && pending.put.length > 0) {
      this.#usesPending = true
      pages = [...pages, { ...USES_PENDING, bytes: Buffer.of(1) }]
    }
    const shapes = blocks.length > 0 && this.#codec.cut()
    if (shapes) pages = [...pages, { ...SHAPES, bytes: shapes }]
    if (blocks.length + runs.put.length + runs.remove.length + pending.put.length + pending.remove.length > 0) {
      changes.ledgers.set(this.#host.shard.name, { blocks, runs, pages, pending })
    }
  }

  acknowledge(): void {
    this.#blocks.acknowledge()
    if (this.#runs.acknowledge()) this.#mayMerge = true
    this.pending.acknowledge()
  }

  /** What is cheapest to do without goes first. */
  shrink(bytes: number, hard: boolean): void {
    const target = this.bytes - bytes
    this.#blocks.fresh.shrink()
    this.#runs.shrink(this.bytes - target, false)
    this.#shortOfMemory ||= this.bytes > target && this.#tail.bytes > LARGE_TAIL_BYTES
    this.pending.shrink(this.bytes - target, hard)
    if (!hard || this.bytes <= target) return
    this.#runs.shrink(this.bytes - target, true)
    this.#shortOfMemory ||= this.bytes > target && this.#tail.bytes > SMALL_TAIL_BYTES
  }

  /** The index forgets what is past retention, so a pending entry that old is looked for in its key's list. */
  #locateOverdue(probe: Probe, expiredBefore: number): Location | undefined | typeof UNKNOWN {
    if (!this.pending.want(probe.key)) return UNKNOWN
    if (!this.pending.beganBefore(probe.key, expiredBefore)) return undefined
    if (!this.pending.wantEntries(probe.key)) return UNKNOWN
    probe.entry = this.pending.entry(probe.key, probe.id)
    return probe.entry && { version: probe.entry.version, block: expiredBefore }
  }

  async #tidy(): Promise<void> {
    await this.pending.compact()
    if (!this.#mayMerge) return
    this.#mayMerge = false
    await this.#runs.merge()
  }

  #tailIsFull(): boolean {
    const { count } = this.#tail
    return (
      count > 0 && (this.#shortOfMemory || count >= this.#limits.ids || this.#tailBlocks.length >= this.#limits.blocks)
    )
  }

  #storeTail(): void {
    this.#runs.add(this.#tail, this.#tailBlocks[0], this.#blocks.lastId)
    this.#tail = new IndexTable()
    this.#tailBlocks = []
    this.#shortOfMemory = false
  }

  /** Blocks with a lower id are past retention. */
  #expiredBefore(now: number): number {
    return (Math.floor(now) - this.#retentionMs + 1) * BLOCK_IDS_PER_MS
  }
}
