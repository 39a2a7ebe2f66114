import type { SqlTable } from '../core/sql-table.ts'
import type { DeadLetterStore, NewDeadLetter, Resolution } from './dead-letter.ts'
import type { TableSession } from './table-session.ts'
import type { TaskId } from './task-id.ts'

/** One task's share of a store, a ledger or a keyed punctuator. */
export interface Shard {
  readonly name: string
  readonly partition: number
}

export interface Owner {
  /** New with every claim. */
  readonly token: string
  readonly transactionalId: string
}

export interface OutboxBatch {
  readonly topic: string
  readonly partition: number
  readonly batch: Buffer
}

export interface TaskRow extends TaskId {
  /** 0 until the first checkpoint. */
  readonly checkpoint: number
  /** JSON that the runtime owns: offsets, stream time, counts. Undefined until the first checkpoint. */
  readonly progress: string | undefined
  /** The owner's, unless it released the task. */
  readonly transactionalId: string | undefined
}

export interface ClaimedTask extends TaskRow {
  /** The outputs of `checkpoint`, in order, unless they were cleared. */
  readonly outbox: readonly OutboxBatch[]
}

/** A task as its owner believes it to be stored. */
export interface Claim extends TaskId {
  readonly token: string
  readonly checkpoint: number
}

/** Keys and sub-keys are at most `MAX_KEY_BYTES` of UTF-8, and compare byte for byte. */
export interface RowKey {
  readonly key: string
  /** Empty in stores that have one value per key. */
  readonly subKey: string
}

export interface Row extends RowKey {
  readonly value: string
  /** Infinity for a row that is kept forever. Reads return expired rows until they are pruned. */
  readonly expiresAt: number
  /** How many upgrades its store had when it was written, if any. */
  readonly version?: number
  /** The event time of its value, if it has one. */
  readonly timestamp?: number
}

/** With neither `from` nor `after`, it starts at the key's first sub-key. */
export interface RowRange {
  readonly key: string
  readonly from?: string
  readonly after?: string
  readonly limit: number
}

export interface Deadline {
  readonly key: string
  readonly dueAt: number
}

/** Ids are safe integers that rise with time: see `BLOCK_IDS_PER_MS`. */
export interface Block {
  readonly id: number
  readonly bytes: Buffer
}

/** An immutable part of a ledger's index, which covers the blocks from `oldest` to `newest`. */
export interface Run {
  readonly id: number
  readonly count: number
  readonly oldest: number
  readonly newest: number
}

export interface PageId {
  readonly run: number
  readonly page: number
}

export interface Page extends PageId {
  readonly bytes: Buffer
}

/** The blocks that hold a key's pending entries, in rising order and never empty. */
export interface PendingRow {
  readonly key: string
  readonly blocks: readonly number[]
}

/** A key occurs at most once in `put` and `remove` together. Removing what is not there is harmless. */
export interface Writes<Put, Remove> {
  readonly put: readonly Put[]
  readonly remove: readonly Remove[]
}

export interface LedgerWrites {
  readonly blocks: readonly Block[]
  /** Removing a run removes its pages. */
  readonly runs: Writes<Run, number>
  /** Each replaces any page with its id. */
  readonly pages: readonly Page[]
  readonly pending: Writes<PendingRow, string>
}

/** What a task's stores and keyed punctuators wrote since its last checkpoint, by name. */
export interface StateChanges {
  readonly rows: Map<string, Writes<Row, RowKey>>
  readonly deadlines: Map<string, Writes<Deadline, string>>
  readonly ledgers: Map<string, LedgerWrites>
}

/** Offsets to pass over, if the task is among them. `to` is the first that is kept. */
export interface Skip {
  readonly topic: string
  readonly from: number
  readonly to: number
}

/** What an operator can ask of a task. */
export type Order =
  /** Fire a keyed punctuator now. */
  | { readonly kind: 'fire'; readonly step: string; readonly punctuator: string; readonly key: string }
  /** Pass this stored value on as the step's output. */
  | { readonly kind: 'release'; readonly step: string; readonly key: string; readonly value: string }
  /** Start again from the last checkpoint. */
  | { readonly kind: 'reopen'; readonly skip?: Skip }

export type NewCommand = TaskId & Order
/** It is stored until the checkpoint that holds its effects. */
export type Command = NewCommand & { readonly id: number }

/** Something that an operator had done. */
export interface RecordedChange {
  readonly at: number
  /** The user and the host, as that process saw them. */
  readonly by: string
  readonly command: string
  readonly detail: string
}

export interface StoredName {
  readonly name: string
  readonly isLedger: boolean
}

/** One partition of a table, or a table that has none. The sizes are the server's estimates. */
export interface TablePart {
  readonly table: string
  /** Set for a ledger's blocks. */
  readonly store?: string
  readonly partition?: string
  /** It holds what came before this time. */
  readonly before?: number
  readonly rows: number
  readonly bytes: number
  /** Pruning would drop it now. */
  readonly expired: boolean
}

/** Takes a task from `claim.checkpoint` to the next number. */
export interface TaskCheckpoint {
  readonly claim: Claim
  readonly progress: string
  readonly state: StateChanges
  /** Replaces the stored outbox. */
  readonly outbox: readonly OutboxBatch[]
  readonly deadLetters: readonly NewDeadLetter[]
  readonly resolutions: readonly Resolution[]
  /** The ids of commands carried out, which are removed. */
  readonly commands: readonly number[]
  /** Set in a task's first checkpoint of each minute. */
  readonly history?: PastProgress
}

/** A task's progress as it stood at `time`. */
export interface PastProgress {
  readonly time: number
  readonly progress: string
  readonly expiresAt: number
}

/** Writes to users' tables, and returns the checkpoints as they are once it is known what was refused. */
export type WriteTables = (session: TableSession) => Promise<readonly TaskCheckpoint[]>

/** A row store's rows, or with `field`, the sum of that field of their values. */
export interface Measure {
  readonly store: string
  readonly field?: string
}

/** As of one moment. */
export interface Books {
  readonly tasks: readonly TaskRow[]
  /** For each `Measure`. */
  readonly measured: readonly number[]
  /** Those stored, and those pruned. */
  readonly deadLetters: number
}

export interface Retained {
  readonly name: string
  readonly retentionMs: number
  /** For a new ledger: another whose old blocks it is to take, and so whose partitions it needs. */
  readonly like?: string
}

/** The names under which an app keeps state. They are unique across kinds. */
export interface Catalog {
  readonly rows: readonly string[]
  /** Those of `rows` that have a retention. A name that has ever been among them is pruned from then on. */
  readonly expiring: readonly Retained[]
  readonly deadlines: readonly string[]
  /** Infinity keeps a ledger's blocks forever. */
  readonly ledgers: readonly Retained[]
  readonly tables: readonly SqlTable[]
  /** How long resolved dead letters are kept. */
  readonly resolvedMs: number
}

export interface StateReader {
  /** Those that exist, in any order. */
  readRows(shard: Shard, keys: readonly RowKey[]): Promise<Row[]>
  /** For each range, its rows in sub-key order. */
  readRanges(shard: Shard, ranges: readonly RowRange[]): Promise<Row[][]>
  /** In order of due time, then key. */
  readDeadlines(shard: Shard, after: Deadline | undefined, limit: number): Promise<Deadline[]>
  /** Those that exist, in order of id. */
  readBlocks(shard: Shard, ids: readonly number[]): Promise<Block[]>
  /** In order of id. */
  readBlocksAfter(shard: Shard, after: number, limit: number): Promise<Block[]>
  /** In order of `newest`. */
  readRuns(shard: Shard): Promise<Run[]>
  /** Those that exist, in any order. */
  readPages(shard: Shard, ids: readonly PageId[]): Promise<Page[]>
  /** Those that exist, in any order. */
  readPending(shard: Shard, keys: readonly string[]): Promise<PendingRow[]>
}

/**
 * One app's durable state. Every call settles in bounded time. Failures are an `UnavailableError`, a `FencedError`,
 * or a `ConfigError` for bad credentials, missing rights or a schema of another version.
 */
export interface Backend extends StateReader {
  readonly deadLetters: DeadLetterStore
  /** Connects, and brings the schema up to date. Safe when several instances do so at once. */
  open(): Promise<void>
  /**
   * Makes room for these names, and checks the tables. Calls that use a name come after it. Safe when several instances
   * do so at once.
   */
  register(catalog: Catalog): Promise<void>
  /**
   * In place of `register`, for an operator: learns the names that the app has registered, and changes nothing. `prune`
   * and `readParts` then go by `catalog`.
   */
  attach(catalog?: Catalog): Promise<void>
  /** The server's time in milliseconds since the epoch, with a fraction. */
  now(): Promise<number>

  readSetting(name: string): Promise<string | undefined>
  /** Writes only if the setting is still `expected`. Returns what is stored afterwards, whoever wrote it. */
  swapSetting(name: string, expected: string | undefined, value: string): Promise<string | undefined>

  /** Takes the tasks from whoever has them, creating missing ones. Returns them as they were, in the order given. */
  claim(tasks: readonly TaskId[], owner: Owner): Promise<ClaimedTask[]>
  /**
   * All or nothing. After a `FencedError`, for a claim that is out of date, or a `TableError`, nothing was written.
   * `writeTables` may be called again, and must leave each checkpoint's `state` as it is.
   */
  commit(checkpoints: readonly TaskCheckpoint[], writeTables?: WriteTables): Promise<void>
  /** Undoes all that `write` does. It tells whether a commit would meet a `TableError`. */
  rehearse(write: (session: TableSession) => Promise<unknown>): Promise<void>
  /** Empties the outbox of each task whose claim still holds, and passes over the others. */
  clearOutboxes(claims: readonly Claim[]): Promise<void>
  /** As `clearOutboxes`, and gives those tasks up: their token and transactional id are forgotten. */
  release(claims: readonly Claim[]): Promise<void>
  readTasks(): Promise<TaskRow[]>
  readOutbox(task: TaskId): Promise<OutboxBatch[]>
  /** All of a shard's rows, a page at a time, in an order of the backend's own. */
  scanRows(shard: Shard, after: RowKey | undefined, limit: number): Promise<Row[]>

  /** Every name that has been registered and not dropped, in order. */
  readNames(): Promise<StoredName[]>
  /** All or nothing, and in the order given. No instance may be running. */
  renameStores(pairs: readonly (readonly [from: string, to: string])[]): Promise<void>
  /** Removes the name with all that is kept under it. It is not atomic, and can be repeated. */
  dropStore(name: string): Promise<void>
  readParts(now: number): Promise<TablePart[]>

  recordChange(change: RecordedChange): Promise<void>
  /** Newest first. */
  readChanges(limit: number): Promise<RecordedChange[]>

  addCommand(command: NewCommand): Promise<number>
  /** Those not yet carried out, in order of id. */
  readCommands(): Promise<Command[]>

  readBooks(measures: readonly Measure[]): Promise<Books>
  /** For each task, its progress at `time`. Undefined if it has made no checkpoint since. */
  readHistory(tasks: readonly TaskId[], time: number): Promise<(string | undefined)[]>
  /** Removes all state, commands and history, and discards the dead letters. It is not atomic, and can be repeated. */
  clearState(): Promise<void>

  /**
   * Removes the registered names' expired rows, and whole days of ledger blocks past their retention, but never a
   * block that a pending row lists, even one being committed meanwhile. Also expires tables' partitions, history and
   * resolved dead letters. Returns at once if another instance prunes.
   */
  prune(now: number): Promise<void>
  /** Ends every connection, and makes calls in flight reject. */
  close(): Promise<void>
}

/** A block's id is the millisecond in which it was cut times this, plus a sequence number. */
export const BLOCK_IDS_PER_MS = 1024
