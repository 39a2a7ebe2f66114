import { type Logger, silentLogger } from '../../core/logger.ts'
import type {
  Backend,
  Books,
  Catalog,
  Claim,
  ClaimedTask,
  Command,
  Measure,
  NewCommand,
  OutboxBatch,
  Owner,
  RecordedChange,
  StoredName,
  TablePart,
  TaskCheckpoint,
  TaskRow,
  WriteTables,
} from '../backend.ts'
import type { DeadLetterStore } from '../dead-letter.ts'
import type { TableSession } from '../table-session.ts'
import type { TaskId } from '../task-id.ts'
import { readBooks } from './books.ts'
import { readChanges, recordChange } from './changes.ts'
import { checkServer } from './check-server.ts'
import { clearState, dropStore } from './clear-state.ts'
import { addCommand, encodeCommandRemovals, readCommands } from './commands.ts'
import type { Connection } from './connection.ts'
import { encodeDeadLetters } from './dead-letter-writes.ts'
import { encodeHistory, readHistory } from './history.ts'
import { MysqlDeadLetters } from './mysql-dead-letters.ts'
import type { MysqlOptions } from './mysql-options.ts'
import { MysqlReader } from './mysql-reader.ts'
import { MysqlTasks } from './mysql-tasks.ts'
import { type OnUse, Pool } from './pool.ts'
import type { Statement } from './round-trips.ts'
import { type migrateSchema, PREPARE_SCHEMA, readVersion } from './schema.ts'
import { readSetting, swapSetting } from './settings.ts'
import { NOW_MS } from './sql.ts'
import { encodeState } from './state-writes.ts'
import { StoreIds } from './store-ids.ts'
import { despiteRaces, withTables } from './tables/mysql-table-session.ts'
import { Upkeep } from './upkeep.ts'

/** Does no I/O. A failed `open()` may be tried again; `close()` is final. */
export function createMysqlBackend(app: string, options: MysqlOptions, logger: Logger, onUse?: OnUse): Backend {
  return new MysqlBackend(app, options, logger, onUse)
}

/** The apps that have a setting or a task in the database, in order. Changes nothing. */
export async function listApps(options: MysqlOptions): Promise<string[]> {
  const pool = new Pool(options)
  try {
    if ((await pool.use((connection) => readVersion(connection, pool.address))) === 0) return []
    const rows = await pool.select<[Buffer]>(
      'SELECT app FROM millrace_settings UNION SELECT app FROM millrace_tasks ORDER BY app',
    )
    return rows.map(([app]) => app.toString())
  } finally {
    pool.close()
  }
}

class MysqlBackend extends MysqlReader implements Backend {
  readonly deadLetters: DeadLetterStore
  readonly #app: string
  readonly #pool: Pool
  readonly #ids: StoreIds
  readonly #tasks: MysqlTasks
  readonly #upkeep: Upkeep
  readonly #prepareSchema: typeof migrateSchema
  /** Silent after the first check, so that trying `open()` again does not repeat a warning. */
  #serverLogger: Logger
  #maxPacketBytes = Number.POSITIVE_INFINITY

  constructor(app: string, options: MysqlOptions, logger: Logger, onUse: OnUse | undefined) {
    const pool = new Pool(options, onUse)
    const ids = new StoreIds(app)
    super(pool, ids)
    this.deadLetters = new MysqlDeadLetters(pool, app)
    this.#app = app
    this.#pool = pool
    this.#ids = ids
    this.#tasks = new MysqlTasks(pool, app)
    this.#upkeep = new Upkeep(pool, app, ids, logger)
    this.#prepareSchema = PREPARE_SCHEMA[options.migrate ?? 'apply']
    this.#serverLogger = logger
  }

  open(): Promise<void> {
    return this.#pool.use(async (connection) => {
      await checkServer(connection, this.#pool.address, this.#serverLogger)
      this.#serverLogger = silentLogger
      this.#maxPacketBytes = connection.maxPacketBytes
      await this.#prepareSchema(connection, this.#pool.address)
    })
  }

  async register(catalog: Catalog): Promise<void> {
    await this.#upkeep.register(catalog, await this.now())
  }

  async attach(catalog?: Catalog): Promise<void> {
    if (catalog) this.#upkeep.adopt(catalog)
    await this.#pool.use((connection) => this.#ids.attach(connection))
  }

  async now(): Promise<number> {
    const [[now]] = await this.#pool.select<[number]>(`SELECT ${NOW_MS}`)
    return now
  }

  readSetting(name: string): Promise<string | undefined> {
    return readSetting(this.#pool, this.#app, name)
  }

  swapSetting(name: string, expected: string | undefined, value: string): Promise<string | undefined> {
    return swapSetting(this.#pool, this.#app, name, expected, value)
  }

  claim(tasks: readonly TaskId[], owner: Owner): Promise<ClaimedTask[]> {
    return this.#tasks.claim(tasks, owner)
  }

  async commit(checkpoints: readonly TaskCheckpoint[], writeTables?: WriteTables): Promise<void> {
    if (checkpoints.length === 0) return
    const state = await encodeState(this.#ids, checkpoints)
    const encode = (final: readonly TaskCheckpoint[]): Statement[] => [
      ...state,
      ...encodeDeadLetters(this.#app, final, this.#maxPacketBytes),
      ...encodeCommandRemovals(this.#app, final),
      ...encodeHistory(this.#app, final),
    ]
    const revise = writeTables && ((connection: Connection) => withTables(connection, writeTables))
    await despiteRaces(() => this.#tasks.commit(checkpoints, encode, revise))
  }

  rehearse(write: (session: TableSession) => Promise<unknown>): Promise<void> {
    return this.#pool.use(async (connection) => {
      await connection.run(['BEGIN'])
      await withTables(connection, write)
      await connection.run(['ROLLBACK'])
    })
  }

  clearOutboxes(claims: readonly Claim[]): Promise<void> {
    return this.#tasks.clearOutboxes(claims)
  }

  release(claims: readonly Claim[]): Promise<void> {
    return this.#tasks.release(claims)
  }

  readTasks(): Promise<TaskRow[]> {
    return this.#tasks.list()
  }

  readOutbox(task: TaskId): Promise<OutboxBatch[]> {
    return this.#tasks.readOutbox(task)
  }

  async readNames(): Promise<StoredName[]> {
    const listed = await this.#pool.use((connection) => this.#ids.list(connection))
    return listed.map(({ name, isLedger }) => ({ name, isLedger }))
  }

  renameStores(pairs: readonly (readonly [string, string])[]): Promise<void> {
    return this.#pool.use((connection) => this.#ids.rename(connection, pairs))
  }

  dropStore(name: string): Promise<void> {
    return this.#pool.use(async (connection) => {
      const stored = (await this.#ids.list(connection)).find((each) => each.name === name)
      if (stored) await dropStore(connection, stored.id)
    })
  }

  readParts(now: number): Promise<TablePart[]> {
    return this.#upkeep.readParts(now)
  }

  recordChange(change: RecordedChange): Promise<void> {
    return recordChange(this.#pool, this.#app, change)
  }

  readChanges(limit: number): Promise<RecordedChange[]> {
    return readChanges(this.#pool, this.#app, limit)
  }

  addCommand(command: NewCommand): Promise<number> {
    return addCommand(this.#pool, this.#app, command)
  }

  readCommands(): Promise<Command[]> {
    return readCommands(this.#pool, this.#app)
  }

  readBooks(measures: readonly Measure[]): Promise<Books> {
    return this.#pool.use((connection) => readBooks(connection, this.#app, this.#tasks, this.#ids, measures))
  }

  readHistory(tasks: readonly TaskId[], time: number): Promise<(string | undefined)[]> {
    return readHistory(this.#pool, this.#app, tasks, time)
  }

  clearState(): Promise<void> {
    return this.#pool.use(async (connection) => clearState(connection, this.#app, await this.#ids.attach(connection)))
  }

  prune(now: number): Promise<void> {
    return this.#upkeep.prune(now)
  }

  async close(): Promise<void> {
    this.#pool.close()
  }
}
