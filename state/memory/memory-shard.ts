import { BTreeEx as BTree } from 'sorted-btree/extended/index.js'
import { compareUtf8 } from '../../core/bytes.ts'
import type { Block, Deadline, LedgerWrites, PendingRow, Row, RowKey, RowRange, Run, Writes } from '../backend.ts'

/** What one task keeps under one name. A name is of one kind, so only that kind's part is ever filled. */
export class MemoryShard {
  rows = new BTree<RowKey, Row>(undefined, compareRowKeys)
  deadlines = new Map<string, Deadline>()
  dueOrder = new BTree<Deadline, Deadline>(undefined, compareDeadlines)
  blocks = new BTree<number, Block>(undefined, (a, b) => a - b)
  runs = new Map<number, Run>()
  /** By run, then page. */
  pages = new Map<number, Map<number, Buffer>>()
  pending = new Map<string, PendingRow>()

  writeRows({ put, remove }: Writes<Row, RowKey>): void {
    for (const key of remove) this.rows.delete(key)
    for (const { key, subKey, value, expiresAt, version, timestamp } of put) {
      const row = { key, subKey, value, expiresAt, version, timestamp }
      this.rows.set(row, row)
    }
  }

  writeDeadlines({ put, remove }: Writes<Deadline, string>): void {
    for (const key of remove) this.#removeDeadline(key)
    for (const { key, dueAt } of put) {
      const deadline = { key, dueAt }
      this.#removeDeadline(key)
      this.deadlines.set(key, deadline)
      this.dueOrder.set(deadline, deadline)
    }
  }

  writeLedger({ blocks, runs, pages, pending }: LedgerWrites): void {
    for (const { id, bytes } of blocks) this.blocks.set(id, { id, bytes: Buffer.from(bytes) })
    for (const { id, count, oldest, newest } of runs.put) this.runs.set(id, { id, count, oldest, newest })
    for (const { run, page, bytes } of pages) {
      this.pages.set(run, (this.pages.get(run) ?? new Map()).set(page, Buffer.from(bytes)))
    }
    for (const id of runs.remove) {
      this.runs.delete(id)
      this.pages.delete(id)
    }
    for (const key of pending.remove) this.pending.delete(key)
    for (const { key, blocks } of pending.put) this.pending.set(key, { key, blocks: [...blocks] })
  }

  readRange({ key, from = '', after, limit }: RowRange): Row[] {
    const rows: Row[] = []
    for (const row of this.rows.values({ key, subKey: after ?? from })) {
      if (row.key !== key || rows.length >= limit) break
      if (row.subKey !== after) rows.push(row)
    }
    return rows
  }

  scanRows(after: RowKey | undefined, limit: number): Row[] {
    return pageAfter(this.rows, after, limit)
  }

  readDeadlines(after: Deadline | undefined, limit: number): Deadline[] {
    return pageAfter(this.dueOrder, after, limit)
  }

  readBlocksAfter(after: number, limit: number): Block[] {
    return pageAfter(this.blocks, after, limit)
  }

  removeExpiredRows(now: number, retentionMs: number): void {
    for (const row of this.rows.valuesArray()) {
      if (row.expiresAt <= now) this.rows.delete(row)
      else if (row.expiresAt > now + retentionMs) this.rows.set(row, { ...row, expiresAt: now + retentionMs })
    }
  }

  /** Infinity if nothing is pending. */
  oldestPendingBlock(): number {
    return this.pending.values().reduce((oldest, row) => Math.min(oldest, row.blocks[0]), Number.POSITIVE_INFINITY)
  }

  removeBlocksBefore(id: number): void {
    this.blocks.deleteRange(Number.NEGATIVE_INFINITY, id, false)
  }

  clone(): MemoryShard {
    const copy = new MemoryShard()
    copy.rows = this.rows.clone()
    copy.deadlines = new Map(this.deadlines)
    copy.dueOrder = this.dueOrder.clone()
    copy.blocks = this.blocks.clone()
    copy.runs = new Map(this.runs)
    copy.pages = new Map(this.pages.entries().map(([run, pages]) => [run, new Map(pages)]))
    copy.pending = new Map(this.pending)
    return copy
  }

  #removeDeadline(key: string): void {
    const deadline = this.deadlines.get(key)
    if (!deadline) return
    this.deadlines.delete(key)
    this.dueOrder.delete(deadline)
  }
}

/** Nothing reads across keys, so they may take JavaScript's order, which is cheaper. */
function compareRowKeys(a: RowKey, b: RowKey): number {
  if (a.key !== b.key) return a.key < b.key ? -1 : 1
  return compareUtf8(a.subKey, b.subKey)
}

function compareDeadlines(a: Deadline, b: Deadline): number {
  return a.dueAt - b.dueAt || compareUtf8(a.key, b.key)
}

function pageAfter<K, V>(tree: BTree<K, V>, after: K | undefined, limit: number): V[] {
  const first = tree.nextHigherKey(after)
  const page: V[] = []
  if (first === undefined) return page
  for (const value of tree.values(first)) {
    if (page.length >= limit) break
    page.push(value)
  }
  return page
}
