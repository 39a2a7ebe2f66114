import { FencedError } from '../../core/errors.ts'
import { BLOCK_IDS_PER_MS, type LedgerWrites, type Page, type PageId, type Run } from '../backend.ts'
import type { CacheHost } from '../cache.ts'
import type { Hash } from './id-hasher.ts'
import { IndexEntries, type Location } from './index-entries.ts'
import { IndexRun } from './index-run.ts'
import type { IndexTable } from './index-table.ts'

const MERGE_WIDTH = 8
/** Three full tails. A merge holds 64 bytes for each. */
const MAX_MERGED_IDS = 672 * 1024

export const UNKNOWN = Symbol('unknown until loaded')

/** The stored part of a ledger's index, oldest run first. */
export class RunList {
  readonly #host: CacheHost
  readonly #retentionMs: number
  #runs: IndexRun[]
  #nextId: number
  #wanted = new Map<IndexRun, Set<number>>()
  /** Runs whose pages the backend may not have yet, so memory must keep them. */
  #unsaved = new Map<IndexRun, Page[]>()
  #pinned = new Map<IndexRun, Page[]>()
  #removed: number[] = []

  constructor(host: CacheHost, retentionMs: number, runs: readonly Run[]) {
    this.#host = host
    this.#retentionMs = retentionMs
    this.#runs = runs.map((run) => new IndexRun(run))
    this.#nextId = runs.reduce((highest, run) => Math.max(highest, run.id), 0) + 1
  }

  /** Buckets that wait for a checkpoint go with it, so they are not held against the cache. */
  get bytes(): number {
    return this.#runs.reduce((sum, run) => sum + run.filterBytes + (this.#isStored(run) ? run.bucketBytes : 0), 0)
  }

  get dirtyBytes(): number {
    return this.#unsaved.keys().reduce((sum, run) => sum + run.bucketBytes, 0)
  }

  /** The id's newest location. After `UNKNOWN`, `load` and ask again. */
  find(hash: Hash): Location | undefined | typeof UNKNOWN {
    let unknown = false
    for (let at = this.#runs.length - 1; at >= 0; at--) {
      const run = this.#runs[at]
      const found = run.find(hash)
      if (typeof found === 'object') return unknown ? UNKNOWN : found
      if (found === undefined) continue
      unknown = true
      this.#wanted.set(run, (this.#wanted.get(run) ?? new Set<number>()).add(found))
    }
    return unknown ? UNKNOWN : undefined
  }

  load(): Promise<void> | undefined {
    if (this.#wanted.size === 0) return undefined
    const runs = new Map([...this.#wanted.keys()].map((run) => [run.run.id, run]))
    const ids = [...this.#wanted].flatMap(([{ run }, pages]) => [...pages].map((page) => ({ run: run.id, page })))
    this.#wanted = new Map()
    return this.#readPages(ids).then((pages) => {
      for (const page of pages) runs.get(page.run)?.admit(page)
    })
  }

  /** Adds the table as the newest run. */
  add({ entries, count }: IndexTable, oldest: number, newest: number): void {
    this.#runs.push(this.#build(entries, count, oldest, newest))
  }

  /** Joins small neighbours, so that a lookup probes few runs. Undefined when none qualify. */
  merge(): Promise<void> | undefined {
    if (this.#unsaved.size > 0 || this.#runs.length < MERGE_WIDTH) return undefined
    for (let at = 0; at < this.#runs.length; at++) {
      const group = this.#fullGroup(at)
      if (group?.every((run) => this.#isStored(run)) && this.#worthMerging(group.map(({ run }) => run))) {
        return this.#merge(at, group)
      }
    }
    return undefined
  }

  /** Also removes the runs that lie wholly before the block id `expiredBefore`. */
  cut(expiredBefore: number): Pick<LedgerWrites, 'runs' | 'pages'> {
    while (this.#runs[0]?.run.newest < expiredBefore && !this.#unsaved.has(this.#runs[0])) {
      this.#removed.push(this.#runs[0].run.id)
      this.#runs.shift()
    }
    const runs = { put: [...this.#unsaved.keys()].map(({ run }) => run), remove: this.#removed }
    this.#pinned = this.#unsaved
    this.#unsaved = new Map()
    this.#removed = []
    return { runs, pages: [...this.#pinned.values()].flat() }
  }

  /** Returns whether a run was added. */
  acknowledge(): boolean {
    if (this.#pinned.size === 0) return false
    for (const run of this.#pinned.keys()) run.dropBuckets()
    this.#pinned.clear()
    return true
  }

  /** Filters go oldest first, so the same ones stay. Every lookup probes every run, which would defeat an LRU. */
  shrink(bytes: number, hard: boolean): void {
    const stored = this.#runs.filter((run) => this.#isStored(run))
    let excess = bytes
    for (const run of stored) {
      excess -= run.bucketBytes
      run.dropBuckets()
    }
    for (const run of stored) {
      if (!hard || excess <= 0) return
      excess -= run.filterBytes
      run.dropFilter()
    }
  }

  #isStored(run: IndexRun): boolean {
    return !this.#unsaved.has(run) && !this.#pinned.has(run)
  }

  /** As many runs from `at` as one merge can take. Undefined while there is room for a run to come. */
  #fullGroup(at: number): IndexRun[] | undefined {
    let total = 0
    for (let end = at; end < this.#runs.length; end++) {
      total += this.#runs[end].run.count
      if (total > MAX_MERGED_IDS) return this.#runs.slice(at, end)
      if (end + 1 - at === MERGE_WIDTH) return this.#runs.slice(at, end + 1)
    }
    return undefined
  }

  /** No id is written again unless its run grows by two thirds. */
  #worthMerging(runs: readonly Run[]): boolean {
    if (runs.length === 0) return false
    const total = runs.reduce((sum, run) => sum + run.count, 0)
    const spanMs = (runs[runs.length - 1].newest - runs[0].oldest) / BLOCK_IDS_PER_MS
    return spanMs < this.#retentionMs / 4 && runs.every((run) => run.count <= 0.6 * total)
  }

  /** The newest run's entries go first, so that they are found before older ones of the same id. */
  async #merge(at: number, group: readonly IndexRun[]): Promise<void> {
    const entries = IndexEntries.withRoom(group.reduce((sum, { run }) => sum + run.count, 0))
    let end = 0
    for (const { run, bucketCount } of group.toReversed()) {
      const ids = Array.from({ length: bucketCount }, (_, page) => ({ run: run.id, page }))
      for (const { bytes } of await this.#readPages(ids)) end += bytes.copy(entries.bytes, end)
    }
    const merged = this.#build(entries, entries.length, group[0].run.oldest, group[group.length - 1].run.newest)
    this.#runs.splice(at, group.length, merged)
    this.#removed.push(...group.map(({ run }) => run.id))
  }

  #build(entries: IndexEntries, count: number, oldest: number, newest: number): IndexRun {
    const run = new IndexRun({ id: this.#nextId++, count, oldest, newest })
    this.#unsaved.set(run, run.build(entries))
    return run
  }

  async #readPages(ids: readonly PageId[]): Promise<Page[]> {
    const { reader, shard } = this.#host
    const pages = await reader.readPages(shard, ids)
    if (pages.length === ids.length) return pages
    throw new FencedError('STATE_MOVED', `Index pages of ledger "${shard.name}" are gone: another owner merged them.`)
  }
}
