import { type Logger, silentLogger } from '../../core/logger.ts'
import type {
  Backend,
  Catalog,
  Claim,
  ClaimedTask,
  Command,
  DeadLetter,
  Owner,
  TaskCheckpoint,
  TaskId,
  TaskRow,
} from '../backend.ts'
import { checkServer } from './check-server.ts'
import { addCommand, encodeCommandRemovals, readCommands } from './commands.ts'
import { encodeDeadLetters, readDeadLetters } from './dead-letters.ts'
import type { MysqlOptions } from './mysql-options.ts'
import { MysqlReader } from './mysql-reader.ts'
import { MysqlTasks } from './mysql-tasks.ts'
import { Pool } from './pool.ts'
import { migrateSchema, readVersion, verifySchema } from './schema.ts'
import { readSetting, swapSetting } from './settings.ts'
import { encodeState } from './state-writes.ts'
import { StoreIds } from './store-ids.ts'
import { Upkeep } from './upkeep.ts'

/** Does no I/O. A failed `open()` may be tried again; `close()` is final. */
export function createMysqlBackend(app: string, options: MysqlOptions, logger: Logger): Backend {
  return new MysqlBackend(app, options, logger)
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
  readonly #app: string
  readonly #pool: Pool
  readonly #ids: StoreIds
  readonly #tasks: MysqlTasks
  readonly #upkeep: Upkeep
  readonly #prepareSchema: typeof migrateSchema
  /** Silent after the first check, so that trying `open()` again does not repeat a warning. */
  #serverLogger: Logger
  #maxPacketBytes = Number.POSITIVE_INFINITY

  constructor(app: string, options: MysqlOptions, logger: Logger) {
    const pool = new Pool(options)
    const ids = new StoreIds(app)
    super(pool, ids)
    this.#app = app
    this.#pool = pool
    this.#ids = ids
    this.#tasks = new MysqlTasks(pool, app)
    this.#upkeep = new Upkeep(pool, app, ids, logger)
    this.#prepareSchema = options.migrate === 'verify' ? verifySchema : migrateSchema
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

  async now(): Promise<number> {
    const [[now]] = await this.#pool.select<[number]>('SELECT UNIX_TIMESTAMP(NOW(6)) * 1000')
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

  async commit(checkpoints: readonly TaskCheckpoint[]): Promise<void> {
    if (checkpoints.length === 0) return
    await this.#tasks.commit(checkpoints, [
      ...(await encodeState(this.#ids, checkpoints)),
      ...encodeDeadLetters(this.#app, checkpoints, this.#maxPacketBytes),
      ...encodeCommandRemovals(this.#app, checkpoints),
    ])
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

  addCommand(command: Omit<Command, 'id'>): Promise<number> {
    return addCommand(this.#pool, this.#app, command)
  }

  readCommands(): Promise<Command[]> {
    return readCommands(this.#pool, this.#app)
  }

  readDeadLetters(filter: { step?: string; key?: Buffer }, after: number, limit: number): Promise<DeadLetter[]> {
    return readDeadLetters(this.#pool, this.#app, filter, after, limit)
  }

  prune(now: number): Promise<void> {
    return this.#upkeep.prune(now)
  }

  async close(): Promise<void> {
    this.#pool.close()
  }
}
