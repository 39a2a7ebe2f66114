import { FencedError } from '../../core/errors.ts'
import { BLOCK_IDS_PER_MS, type LedgerWrites, type Page, type PageId, type Run } from '../backend.ts'
import type { CacheHost } from '../cache.ts'
import type { Hash } from './id-hasher.ts'
import { IndexEntries, type Location } from './index-entries.ts'
import { IndexRun } from './index-run.ts'
import { IndexTable } from './index-table.ts'

const MERGE_WIDTH = 8
const MAX_MERGED_IDS = 512 * 1024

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

  get bytes(): number {
    return this.#runs.reduce((sum, run) => sum + run.bucketBytes + run.filterBytes, 0)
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
  add(table: IndexTable, oldest: number, newest: number): void {
    this.#runs.push(this.#build(table, oldest, newest))
  }

  /** Joins small neighbours, so that a lookup probes few runs. Undefined when none qualify. */
  merge(): Promise<void> | undefined {
    if (this.#unsaved.size > 0) return undefined
    for (let at = 0; at + MERGE_WIDTH <= this.#runs.length; at++) {
      const group = this.#runs.slice(at, at + MERGE_WIDTH)
      if (group.some((run) => this.#pinned.has(run))) continue
      if (this.#worthMerging(group.map(({ run }) => run))) return this.#merge(at, group)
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
    const stored = this.#runs.filter((run) => !this.#unsaved.has(run) && !this.#pinned.has(run))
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

  #worthMerging(runs: readonly Run[]): boolean {
    const total = runs.reduce((sum, run) => sum + run.count, 0)
    const spanMs = (runs[runs.length - 1].newest - runs[0].oldest) / BLOCK_IDS_PER_MS
    return total <= MAX_MERGED_IDS && spanMs < this.#retentionMs / 4 && runs.every((run) => run.count <= total / 3)
  }

  async #merge(at: number, group: readonly IndexRun[]): Promise<void> {
    const table = new IndexTable()
    for (const { run, bucketCount } of group) {
      const ids = Array.from({ length: bucketCount }, (_, page) => ({ run: run.id, page }))
      for (const page of await this.#readPages(ids)) {
        const entries = new IndexEntries(new Uint8Array(page.bytes))
        for (let position = 0; position < entries.length; position++) {
          const { version, block } = entries.location(position)
          table.set(entries.hash(position), version, block)
        }
      }
    }
    this.#runs.splice(at, group.length, this.#build(table, group[0].run.oldest, group[group.length - 1].run.newest))
    this.#removed.push(...group.map(({ run }) => run.id))
  }

  #build(table: IndexTable, oldest: number, newest: number): IndexRun {
    const run = new IndexRun({ id: this.#nextId++, count: table.count, oldest, newest })
    this.#unsaved.set(run, run.build(table))
    return run
  }

  async #readPages(ids: readonly PageId[]): Promise<Page[]> {
    const { reader, shard } = this.#host
    const pages = await reader.readPages(shard, ids)
    if (pages.length === ids.length) return pages
    throw new FencedError('STATE_MOVED', `Index pages of ledger "${shard.name}" are gone: another owner merged them.`)
  }
}
