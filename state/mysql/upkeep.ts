import type { Logger } from '../../core/logger.ts'
import { DAY_MS } from '../../core/units.ts'
import { BLOCK_IDS_PER_MS, type Catalog } from '../backend.ts'
import { BlocksTable, daysToAdd } from './blocks-table.ts'
import type { Connection } from './connection.ts'
import { removeExpiredRows } from './expired-rows.ts'
import { isBusy } from './mysql-errors.ts'
import { withNamedLock } from './named-lock.ts'
import type { Pool } from './pool.ts'
import type { StoreIds } from './store-ids.ts'
import { LOCK_WAIT_S } from './timings.ts'

const ATTEMPTS = 3

/** Makes room for an app's names, and removes what has expired under them. One instance at a time changes partitions. */
export class Upkeep {
  readonly #pool: Pool
  readonly #lockName: string
  readonly #ids: StoreIds
  readonly #logger: Logger
  readonly #retentionsMs = new Map<string, number>()

  constructor(pool: Pool, app: string, ids: StoreIds, logger: Logger) {
    this.#pool = pool
    this.#lockName = `upkeep/${app}`
    this.#ids = ids
    this.#logger = logger
  }

  register({ rows, expiring = [], deadlines, ledgers }: Catalog, now: number): Promise<void> {
    return this.#pool.use(async (connection) => {
      await this.#ids.register(connection, [...rows, ...deadlines, ...ledgers.map(({ name }) => name)])
      await this.#ids.markExpiring(connection, expiring)
      for (const { name, retentionMs } of ledgers) {
        const table = new BlocksTable(connection, this.#ids.of(name))
        const ends = await table.readEnds()
        const days = daysToAdd(ends ?? [], now, retentionMs)
        if (!ends) await table.create(days)
        else if (days.length > 0) {
          await withNamedLock(connection, this.#lockName, 0, () => this.#addDays(connection, name, retentionMs, now))
        }
        this.#retentionsMs.set(name, retentionMs)
      }
    })
  }

  async prune(now: number): Promise<void> {
    await this.#pool.use((connection) =>
      withNamedLock(connection, this.#lockName, 0, async () => {
        for (const [name, retentionMs] of this.#retentionsMs) {
          await this.#addDays(connection, name, retentionMs, now)
          await this.#dropDays(connection, name, now - retentionMs)
        }
        for (const id of await this.#ids.readExpiring(connection)) await removeExpiredRows(connection, id, now)
      }),
    )
  }

  async #addDays(connection: Connection, ledger: string, retentionMs: number, now: number): Promise<void> {
    const table = new BlocksTable(connection, this.#ids.of(ledger))
    const days = daysToAdd((await table.readEnds()) ?? [], now, retentionMs)
    if (days.length > 0) await this.#unlessBusy(connection, ledger, () => table.add(days))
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
    await this.#unlessBusy(connection, ledger, () =>
      this.#pool.use(async (reader) => {
        await connection.run([`LOCK TABLES ${table.name} WRITE`])
        const free = await withoutPending(reader, storeId, expired)
        if (free.length > 0) await table.drop(free)
      }),
    )
  }

  /** Checkpoints queue behind a change that waits for its table, so it waits only briefly. */
  async #unlessBusy(connection: Connection, ledger: string, change: () => Promise<void>): Promise<void> {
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
      { ledger },
      `The partitions of ledger "${ledger}" stay as they are until the next pruning: ` +
        'a long transaction or a backup is using its table.',
    )
  }
}

/** Those of the partitions that end before the oldest pending block. */
async function withoutPending(reader: Connection, storeId: number, ends: number[]): Promise<number[]> {
  const [[oldest]] = await reader.select<[number | null]>(
    `SELECT MIN(oldest) FROM millrace_pending WHERE store_id = ${storeId}`,
  )
  return ends.filter((end) => oldest === null || end * DAY_MS * BLOCK_IDS_PER_MS <= oldest)
}
