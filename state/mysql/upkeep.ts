import { messageOf } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import type { SqlTable } from '../../core/sql-table.ts'
import { DAY_MS } from '../../core/units.ts'
import type { Catalog, TablePart } from '../backend.ts'
import { BlocksTable, daysToAdd, withoutPending } from './blocks-table.ts'
import type { Connection } from './connection.ts'
import { removeResolvedLetters } from './dead-letter-writes.ts'
import { removeExpiredRows } from './expired-rows.ts'
import { removeExpiredHistory } from './history.ts'
import { isBusy } from './mysql-errors.ts'
import { withNamedLock } from './named-lock.ts'
import type { Pool } from './pool.ts'
import type { StoreIds } from './store-ids.ts'
import { readParts } from './table-parts.ts'
import { checkTable } from './tables/check-table.ts'
import { TablePartitions } from './tables/table-partitions.ts'
import { removeExpiredTombstones } from './tables/tombstones.ts'
import { DDL_TIMEOUT_MS, LOCK_WAIT_S } from './timings.ts'

const ATTEMPTS = 3
const NO_CATALOG: Catalog = { rows: [], expiring: [], deadlines: [], ledgers: [], tables: [], resolvedMs: Infinity }

/** Makes room for an app's names, and removes what has expired under them. One instance at a time changes partitions. */
export class Upkeep {
  readonly #pool: Pool
  readonly #app: string
  readonly #lockName: string
  readonly #ids: StoreIds
  readonly #logger: Logger
  #catalog = NO_CATALOG

  constructor(pool: Pool, app: string, ids: StoreIds, logger: Logger) {
    this.#pool = pool
    this.#app = app
    this.#lockName = `upkeep/${app}`
    this.#ids = ids
    this.#logger = logger
  }

  register(catalog: Catalog, now: number): Promise<void> {
    const { rows, expiring, deadlines, ledgers, tables } = catalog
    return this.#pool.use(async (connection) => {
      for (const table of tables) await checkTable(connection, table)
      for (const table of tables) await this.#repartition(connection, table, (partitions) => partitions.toAdd(now))
      await this.#ids.register(connection, [...rows, ...deadlines, ...ledgers.map(({ name }) => name)])
      await this.#ids.markExpiring(
        connection,
        expiring.map(({ name }) => name),
      )
      for (const { name, retentionMs, like } of ledgers) {
        const table = new BlocksTable(connection, this.#ids.of(name))
        const ends = await table.readEnds()
        const earlier =
          ends ?? (like === undefined ? [] : ((await new BlocksTable(connection, this.#ids.of(like)).readEnds()) ?? []))
        const days = daysToAdd(earlier, now, retentionMs)
        if (!ends) await table.create([...earlier, ...days])
        else if (days.length > 0) {
          await withNamedLock(connection, this.#lockName, 0, () => this.#addDays(connection, name, retentionMs, now))
        }
      }
      this.adopt(catalog)
    })
  }

  /** What is pruned from now on. */
  adopt(catalog: Catalog): void {
    this.#catalog = catalog
  }

  readParts(now: number): Promise<TablePart[]> {
    return this.#pool.use((connection) => readParts(connection, this.#ids, this.#catalog, now))
  }

  async prune(now: number): Promise<void> {
    const { tables, ledgers, expiring, resolvedMs } = this.#catalog
    for (const table of tables) if (table.partitions) await this.#pruneTable(table, now)
    await this.#pool.use((connection) =>
      withNamedLock(connection, this.#lockName, 0, async () => {
        for (const { name, retentionMs } of ledgers) {
          await this.#addDays(connection, name, retentionMs, now)
          await this.#dropDays(connection, name, now - retentionMs)
        }
        await removeResolvedLetters(connection, this.#app, now - resolvedMs)
        await removeExpiredHistory(connection, this.#app, now)
        for (const name of await this.#ids.readExpiring(connection)) {
          const { retentionMs = Infinity } = expiring.find((store) => store.name === name) ?? {}
          await removeExpiredRows(connection, this.#ids.of(name), now, retentionMs)
        }
      }),
    )
  }

  /** A table is the user's to break, and that must not keep the rest from being pruned. */
  async #pruneTable(table: SqlTable, now: number): Promise<void> {
    try {
      await this.#pool.use(async (connection) => {
        await this.#repartition(connection, table, (partitions) => partitions.toAdd(now))
        await this.#repartition(connection, table, (partitions) => partitions.toDrop(now))
        await removeExpiredTombstones(connection, table, now)
      })
    } catch (error) {
      this.#logger.warn({}, `Table "${table.fullName}" was not pruned: ${messageOf(error)}`)
    }
  }

  /** Several apps may write one table, so it has a lock of its own. */
  async #repartition(
    connection: Connection,
    table: SqlTable,
    plan: (partitions: TablePartitions) => string | undefined,
  ): Promise<void> {
    if (!table.partitions) return
    await withNamedLock(connection, `table/${table.fullName}`, 0, async () => {
      const change = plan(await TablePartitions.read(connection, table))
      if (change)
        await this.#unlessBusy(connection, `table "${table.fullName}"`, () => connection.run([change], DDL_TIMEOUT_MS))
    })
  }

  async #addDays(connection: Connection, ledger: string, retentionMs: number, now: number): Promise<void> {
    const table = new BlocksTable(connection, this.#ids.of(ledger))
    const days = daysToAdd((await table.readEnds()) ?? [], now, retentionMs)
    if (days.length > 0) await this.#unlessBusy(connection, `ledger "${ledger}"`, () => table.add(days))
  }

  /**
   * A checkpoint that writes a pending row first touches the blocks table. So while that table is locked, the pending
   * rows that are committed are all there are. Only another connection can read them then.
   */
  async #dropDays(connection: Connection, ledger: string, before: number): Promise<void> {
    const storeId = this.#ids.of(ledger)
    const table = new BlocksTable(connection, storeId)
    const expired = ((await table.readEnds()) ?? []).filter((end) => end * DAY_MS <= before)
    if (expired.length === 0 || (await withoutPending(connection, storeId, expired)).length === 0) return
    // The reader is borrowed first, as calls that wait for the locked table could take every connection.
    await this.#unlessBusy(connection, `ledger "${ledger}"`, () =>
      this.#pool.use(async (reader) => {
        await connection.run([`LOCK TABLES ${table.name} WRITE`])
        const free = await withoutPending(reader, storeId, expired)
        if (free.length > 0) await table.drop(free)
      }),
    )
  }

  /** Checkpoints queue behind a change that waits for its table, so it waits only briefly. */
  async #unlessBusy(connection: Connection, subject: string, change: () => Promise<unknown>): Promise<void> {
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      await connection.run(['SET SESSION lock_wait_timeout = 1'])
      const done = await change().then(
        () => true,
        (error) => (isBusy(error) ? false : Promise.reject(error)),
      )
      await connection.run(['UNLOCK TABLES', `SET SESSION lock_wait_timeout = ${LOCK_WAIT_S}`])
      if (done) return
    }
    this.#logger.warn(
      {},
      `The partitions of ${subject} stay as they are until the next pruning: ` +
        'a long transaction or a backup is using its table.',
    )
  }
}
