import type { Clock } from '../../core/clock.ts'
import { decodeValue } from '../../core/stored-value.ts'
import { rowHash } from '../../core/table-row.ts'
import { DAY_MS } from '../../core/units.ts'
import type {
  Books,
  Measure,
  NewCommand,
  OutboxBatch,
  PastProgress,
  RecordedChange,
  StoredName,
  TablePart,
  WriteTables,
} from '../backend.ts'
import {
  type Backend,
  BLOCK_IDS_PER_MS,
  type Block,
  type Catalog,
  type Claim,
  type ClaimedTask,
  type Command,
  type Deadline,
  type Owner,
  type Page,
  type PageId,
  type PendingRow,
  type Row,
  type RowKey,
  type RowRange,
  type Run,
  type Shard,
  type TaskCheckpoint,
  type TaskRow,
} from '../backend.ts'
import { Journal } from '../journal.ts'
import { notRegistered } from '../not-registered.ts'
import type { TableSession } from '../table-session.ts'
import { type TaskId, taskName } from '../task-id.ts'
import { MemoryDeadLetters } from './memory-dead-letters.ts'
import { MemoryShard } from './memory-shard.ts'
import { MemoryTables } from './memory-tables.ts'
import { MemoryTasks } from './memory-tasks.ts'

/** One app's state in memory. Simulated instances share one object, so `close()` keeps the data and leaves it usable. */
export class MemoryBackend implements Backend {
  readonly deadLetters = new MemoryDeadLetters(() => this.#clock.now())
  readonly tables = new MemoryTables()
  readonly #clock: Clock
  #settings = new Map<string, string>()
  #tasks = new MemoryTasks()
  /** By registered name, then partition. */
  #shards = new Map<string, Map<number, MemoryShard>>()
  #retentionsMs = new Map<string, number>()
  #commands = new Map<number, Command>()
  #lastCommandId = 0
  #changes: readonly RecordedChange[] = []
  /** By task name, in order of time. */
  #history = new Map<string, PastProgress[]>()
  #catalog: Pick<Catalog, 'expiring' | 'tables' | 'resolvedMs'> = { expiring: [], tables: [], resolvedMs: Infinity }
  /** Transactions on tables take turns. */
  #tablesFree: Promise<unknown> = Promise.resolve()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** A dump, which later writes to either backend do not touch. */
  clone(): MemoryBackend {
    const copy = new MemoryBackend(this.#clock)
    copy.restore(this)
    return copy
  }

  /** Replaces all data with a copy of that in `from`. Names registered since stay registered, and empty. */
  restore(from: MemoryBackend): void {
    const names = [...this.#shards.keys(), ...from.#shards.keys()]
    const copyShards = (name: string): Map<number, MemoryShard> =>
      new Map([...(from.#shards.get(name) ?? [])].map(([partition, shard]) => [partition, shard.clone()]))
    this.#shards = new Map(names.map((name) => [name, copyShards(name)]))
    this.#retentionsMs = new Map([...from.#retentionsMs, ...this.#retentionsMs])
    this.#settings = new Map(from.#settings)
    this.#tasks = from.#tasks.clone()
    this.#commands = new Map(from.#commands)
    this.#changes = from.#changes
    this.#lastCommandId = from.#lastCommandId
    this.#history = structuredClone(from.#history)
    this.deadLetters.restore(from.deadLetters)
    this.tables.restore(from.tables)
  }

  async open(): Promise<void> {}

  async close(): Promise<void> {}

  async attach(): Promise<void> {}

  async register({ rows, deadlines, ledgers, ...rest }: Catalog): Promise<void> {
    this.#catalog = rest
    for (const { name, retentionMs } of ledgers) this.#retentionsMs.set(name, retentionMs)
    for (const name of [...rows, ...deadlines, ...this.#retentionsMs.keys()]) {
      if (!this.#shards.has(name)) this.#shards.set(name, new Map())
    }
  }

  async now(): Promise<number> {
    return this.#clock.now()
  }

  async readSetting(name: string): Promise<string | undefined> {
    return this.#settings.get(name)
  }

  async swapSetting(name: string, expected: string | undefined, value: string): Promise<string | undefined> {
    if (this.#settings.get(name) === expected) this.#settings.set(name, value)
    return this.#settings.get(name)
  }

  async claim(tasks: readonly TaskId[], owner: Owner): Promise<ClaimedTask[]> {
    return tasks.map((task) => this.#tasks.claim(task, owner))
  }

  async commit(checkpoints: readonly TaskCheckpoint[], writeTables?: WriteTables): Promise<void> {
    if (!writeTables) return this.#store(checkpoints, [])
    await this.#withTables(async (session, journal, superseded) => {
      this.#store(await writeTables(session), superseded)
      journal.keep()
    })
  }

  async rehearse(write: (session: TableSession) => Promise<unknown>): Promise<void> {
    await this.#withTables(write)
  }

  async clearOutboxes(claims: readonly Claim[]): Promise<void> {
    for (const claim of claims) this.#tasks.clearOutbox(claim)
  }

  async release(claims: readonly Claim[]): Promise<void> {
    for (const claim of claims) this.#tasks.release(claim)
  }

  async readTasks(): Promise<TaskRow[]> {
    return this.#tasks.list()
  }

  async readRows(shard: Shard, keys: readonly RowKey[]): Promise<Row[]> {
    const { rows } = this.#shard(shard)
    return found(keys, (key) => rows.get(key))
  }

  async readRanges(shard: Shard, ranges: readonly RowRange[]): Promise<Row[][]> {
    const stored = this.#shard(shard)
    return ranges.map((range) => stored.readRange(range))
  }

  async readDeadlines(shard: Shard, after: Deadline | undefined, limit: number): Promise<Deadline[]> {
    return this.#shard(shard).readDeadlines(after, limit)
  }

  async readBlocks(shard: Shard, ids: readonly number[]): Promise<Block[]> {
    const { blocks } = this.#shard(shard)
    return found(ids, (id) => blocks.get(id)).sort((a, b) => a.id - b.id)
  }

  async readBlocksAfter(shard: Shard, after: number, limit: number): Promise<Block[]> {
    return this.#shard(shard).readBlocksAfter(after, limit)
  }

  async readRuns(shard: Shard): Promise<Run[]> {
    return [...this.#shard(shard).runs.values()].sort((a, b) => a.newest - b.newest || a.id - b.id)
  }

  async readPages(shard: Shard, ids: readonly PageId[]): Promise<Page[]> {
    const { pages } = this.#shard(shard)
    const stored = new Map(ids.map((id) => [pages.get(id.run)?.get(id.page), id]))
    return [...stored].flatMap(([bytes, { run, page }]) => (bytes ? [{ run, page, bytes }] : []))
  }

  async readPending(shard: Shard, keys: readonly string[]): Promise<PendingRow[]> {
    const { pending } = this.#shard(shard)
    return found(keys, (key) => pending.get(key))
  }

  async readOutbox(task: TaskId): Promise<OutboxBatch[]> {
    return this.#tasks.outboxOf(task)
  }

  async scanRows(shard: Shard, after: RowKey | undefined, limit: number): Promise<Row[]> {
    return this.#shard(shard).scanRows(after, limit)
  }

  async readNames(): Promise<StoredName[]> {
    return [...this.#shards.keys()].sort().map((name) => ({ name, isLedger: this.#retentionsMs.has(name) }))
  }

  async renameStores(pairs: readonly (readonly [string, string])[]): Promise<void> {
    for (const byName of [this.#shards, this.#retentionsMs] as Map<string, unknown>[]) {
      for (const [from, to] of pairs) if (byName.has(from)) byName.set(to, byName.get(from)).delete(from)
    }
  }

  async dropStore(name: string): Promise<void> {
    this.#shards.delete(name)
    this.#retentionsMs.delete(name)
  }

  /** It has no tables. */
  async readParts(): Promise<TablePart[]> {
    return []
  }

  async recordChange(change: RecordedChange): Promise<void> {
    this.#changes = [change, ...this.#changes]
  }

  async readChanges(limit: number): Promise<RecordedChange[]> {
    return this.#changes.slice(0, limit)
  }

  async addCommand(command: NewCommand): Promise<number> {
    const id = ++this.#lastCommandId
    this.#commands.set(id, { ...command, id })
    return id
  }

  async readCommands(): Promise<Command[]> {
    return [...this.#commands.values()]
  }

  async readBooks(measures: readonly Measure[]): Promise<Books> {
    const measured = measures.map(({ store, field }) =>
      [...this.#shardsOf(store).values()]
        .flatMap(({ rows }) => rows.valuesArray())
        .reduce((sum, { value }) => sum + (field ? Number(Object(decodeValue(value))[field] ?? 0) : 1), 0),
    )
    return { tasks: this.#tasks.list(), measured, deadLetters: this.deadLetters.total }
  }

  async readHistory(tasks: readonly TaskId[], time: number): Promise<(string | undefined)[]> {
    return tasks.map((task) => this.#historyOf(task).find((past) => past.time >= time)?.progress)
  }

  async clearState(): Promise<void> {
    for (const held of [...this.#shards.values(), this.#commands, this.#history]) held.clear()
    this.deadLetters.discardAll()
  }

  async prune(now: number): Promise<void> {
    const { expiring, tables, resolvedMs } = this.#catalog
    for (const [name, shards] of this.#shards) {
      const { retentionMs = Infinity } = expiring.find((store) => store.name === name) ?? {}
      for (const shard of shards.values()) shard.removeExpiredRows(now, retentionMs)
    }
    for (const table of tables) this.tables.removeExpired(table, now)
    for (const [task, history] of this.#history)
      this.#history.set(
        task,
        history.filter(({ expiresAt }) => expiresAt > now),
      )
    this.deadLetters.removeResolved(now - resolvedMs)
    for (const [name, retentionMs] of this.#retentionsMs) {
      const shards = [...this.#shardsOf(name).values()]
      const pendingSince = Math.min(...shards.map((shard) => shard.oldestPendingBlock())) / BLOCK_IDS_PER_MS
      const firstKeptDay = Math.floor(Math.min(now - retentionMs, pendingSince) / DAY_MS)
      for (const shard of shards) shard.removeBlocksBefore(firstKeptDay * DAY_MS * BLOCK_IDS_PER_MS)
    }
  }

  #store(checkpoints: readonly TaskCheckpoint[], superseded: readonly string[]): void {
    // Everything that can throw comes before the first write.
    for (const { state } of checkpoints) {
      for (const name of state.rows.keys()) this.#shardsOf(name)
      for (const name of state.deadlines.keys()) this.#shardsOf(name)
      for (const name of state.ledgers.keys()) this.#shardsOf(name)
    }
    this.#tasks.advance(checkpoints)
    for (const row of superseded) this.deadLetters.supersede(row)
    for (const { claim, state, deadLetters, resolutions, commands, history } of checkpoints) {
      const { partition } = claim
      for (const [name, writes] of state.rows) this.#shard({ name, partition }).writeRows(writes)
      for (const [name, writes] of state.deadlines) this.#shard({ name, partition }).writeDeadlines(writes)
      for (const [name, writes] of state.ledgers) this.#shard({ name, partition }).writeLedger(writes)
      for (const id of commands) this.#commands.delete(id)
      for (const { id, state } of resolutions) this.deadLetters.resolve(id, state)
      for (const letter of deadLetters) this.deadLetters.put(claim, letter)
      if (history) this.#historyOf(claim).push(history)
    }
  }

  /** What `work` leaves in the journal is undone. */
  #withTables(
    work: (session: TableSession, journal: Journal, superseded: string[]) => Promise<unknown>,
  ): Promise<unknown> {
    const journal = new Journal()
    const superseded: string[] = []
    const session: TableSession = {
      write: async (table, rows) => this.tables.write(table, rows, journal),
      supersede: async (table, rows) => {
        for (const row of rows) superseded.push(rowHash(table, row))
      },
    }
    const done = this.#tablesFree.then(() => work(session, journal, superseded)).finally(() => journal.rollBack())
    this.#tablesFree = done.catch(() => {})
    return done
  }

  #historyOf(task: TaskId): PastProgress[] {
    const history = this.#history.get(taskName(task)) ?? []
    this.#history.set(taskName(task), history)
    return history
  }

  #shardsOf(name: string): Map<number, MemoryShard> {
    const shards = this.#shards.get(name)
    if (shards) return shards
    throw notRegistered(name)
  }

  #shard({ name, partition }: Shard): MemoryShard {
    const shards = this.#shardsOf(name)
    const shard = shards.get(partition) ?? new MemoryShard()
    shards.set(partition, shard)
    return shard
  }
}

/** Each stored value once, however often it is asked for. */
function found<K, V>(keys: readonly K[], get: (key: K) => V | undefined): V[] {
  return [...new Set(keys.map(get))].filter((value) => value !== undefined)
}
