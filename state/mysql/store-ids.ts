import type { ResultSetHeader } from 'mysql2'
import { FencedError } from '../../core/errors.ts'
import type { Shard, StoredName } from '../backend.ts'
import { notRegistered } from '../not-registered.ts'
import { blocksTableName } from './blocks-table.ts'
import type { Connection } from './connection.ts'
import { insert, literal, tuple } from './sql.ts'

/** The numbers that stand for an app's registered names in the state tables, where they keep the keys short. */
export class StoreIds {
  readonly #app: string
  #ids = new Map<string, number>()

  constructor(app: string) {
    this.#app = app
  }

  async register(connection: Connection, names: readonly string[]): Promise<void> {
    let stored = await this.#read(connection)
    const missing = names.filter((name) => !stored.has(name))
    if (missing.length > 0) {
      // A statement each: inserts of several rows into a unique index can deadlock.
      const rows = missing.map((name) => tuple(this.#app, name))
      await connection.run(rows.flatMap((row) => insert('millrace_stores', 'app, name', [row], ['name'])))
      stored = await this.#read(connection)
    }
    for (const [name, id] of stored) if (names.includes(name)) this.#ids.set(name, id)
  }

  /** Learns every name that the app has ever registered, and returns their ids. */
  async attach(connection: Connection): Promise<number[]> {
    this.#ids = await this.#read(connection)
    return [...this.#ids.values()]
  }

  async list(connection: Connection): Promise<(StoredName & { readonly id: number })[]> {
    const tables = (await connection.select("SHOW TABLES LIKE 'millrace\\_blocks\\_%'")).map(String)
    const stored = [...(await this.#read(connection))]
    return stored.map(([name, id]) => ({ name, id, isLedger: tables.includes(blocksTableName(id)) }))
  }

  async rename(connection: Connection, pairs: readonly (readonly [string, string])[]): Promise<void> {
    const update = ([from, to]: readonly [string, string]): string =>
      `UPDATE millrace_stores SET name = ${literal(to)} WHERE (app, name) = ${tuple(this.#app, from)}`
    const [, ...results] = (await connection.run(['BEGIN', ...pairs.map(update)])) as ResultSetHeader[]
    if (results.some(({ affectedRows }) => affectedRows !== 1))
      throw new FencedError('STATE_MOVED', 'Another command has renamed or dropped a store meanwhile.')
    await connection.run(['COMMIT'])
    await this.attach(connection)
  }

  async markExpiring(connection: Connection, names: readonly string[]): Promise<void> {
    await connection.run(names.map((name) => `UPDATE millrace_stores SET expiring = TRUE WHERE id = ${this.of(name)}`))
  }

  /** Of the registered names, those that have ever been marked. */
  async readExpiring(connection: Connection): Promise<string[]> {
    const rows = await connection.select<[Buffer]>(
      `SELECT name FROM millrace_stores WHERE app = ${literal(this.#app)} AND expiring`,
    )
    return rows.map(String).filter((name) => this.#ids.has(name))
  }

  of(name: string): number {
    const id = this.#ids.get(name)
    if (id !== undefined) return id
    throw notRegistered(name)
  }

  /** The condition that picks the shard's rows. */
  where({ name, partition }: Shard): string {
    return `store_id = ${this.of(name)} AND part = ${literal(partition)}`
  }

  async #read(connection: Connection): Promise<Map<string, number>> {
    const rows = await connection.select<[Buffer, number]>(
      `SELECT name, id FROM millrace_stores WHERE app = ${literal(this.#app)} ORDER BY name`,
    )
    return new Map(rows.map(([name, id]) => [name.toString(), id]))
  }
}
