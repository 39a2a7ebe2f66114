import { messageOf, UnavailableError } from '../../core/errors.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import type { Compression } from '../../core/topic.ts'
import { MIB } from '../../core/units.ts'
import type { Connection } from './connection.ts'
import { COMMIT_UNANSWERED } from './mysql-errors.ts'
import type { MysqlOptions } from './mysql-options.ts'
import { withNamedLock } from './named-lock.ts'
import { Pool } from './pool.ts'
import { type migrateSchema, PREPARE_SCHEMA } from './schema.ts'
import { deleteByKey, forList, group, insert, limitTo, literal, tuple } from './sql.ts'

/** A record that is ready for any process to publish. */
export interface Parcel {
  readonly partitioner: Partitioner
  readonly compression: Compression
  /** What places it. Null lets any partition take it. */
  readonly placeBy: Buffer | null
  /** A record batch of it alone. */
  readonly record: Buffer
}

export interface SpooledParcel extends Parcel {
  readonly id: number
  /** Of a transaction that holds it, and may have committed. */
  readonly receipt: string | undefined
}

/** The spool of one topic, for as long as nobody else can drain it. */
export interface SpoolTurn {
  /** The oldest parcels; or if some have a receipt, all that have the first such receipt. */
  read(limit: number): Promise<SpooledParcel[]>
  mark(parcels: readonly SpooledParcel[], receipt: string | undefined): Promise<void>
  remove(parcels: readonly SpooledParcel[]): Promise<void>
}

const COLUMNS = 'partitioner, compression, place_by, record, receipt'
const READ_BYTES = 8 * MIB

/** The records that one publisher's processes could not hand to Kafka, or were given in a transaction. */
export class Spool {
  readonly #name: string
  readonly #pool: Pool
  /** Apart, since a turn holds its connection while it waits for Kafka. */
  readonly #turns: Pool
  readonly #prepareSchema: typeof migrateSchema

  constructor(name: string, options: MysqlOptions) {
    this.#name = name
    this.#pool = new Pool(options)
    this.#turns = new Pool(options)
    this.#prepareSchema = PREPARE_SCHEMA[options.migrate ?? 'apply']
  }

  open(): Promise<void> {
    return this.#pool.use((connection) => this.#prepareSchema(connection, this.#pool.address))
  }

  /** For any connection to the same server. */
  insertion(topic: string, parcels: readonly Parcel[], receipt?: string): string[] {
    const table = `\`${this.#pool.address.database.replaceAll('`', '``')}\`.millrace_spool`
    const rows = parcels.map(({ partitioner, compression, placeBy, record }) =>
      tuple(this.#name, topic, partitioner, compression, placeBy, record, receipt),
    )
    return insert(table, `publisher, topic, ${COLUMNS}`, rows)
  }

  async add(topic: string, parcels: readonly Parcel[], receipt: string | undefined): Promise<void> {
    await this.#pool.use(async (connection) => {
      await connection.run(['BEGIN', ...this.insertion(topic, parcels, receipt)])
      await connection
        .run(['COMMIT'])
        .catch((error) => Promise.reject(new UnavailableError(COMMIT_UNANSWERED, messageOf(error))))
    })
  }

  /** Those that have parcels. */
  async topics(): Promise<string[]> {
    const query = `SELECT DISTINCT topic FROM millrace_spool WHERE publisher = ${literal(this.#name)}`
    return (await this.#pool.select<[Buffer]>(query)).map(String)
  }

  /** Returns false if another process has the turn. The turn ends with its connection, so a frozen holder cannot mark. */
  takeTurn(topic: string, work: (turn: SpoolTurn) => Promise<void>): Promise<boolean> {
    return this.#turns.use((connection) =>
      withNamedLock(connection, `spool/${this.#name}/${topic}`, 0, () => work(this.#turn(connection, topic))),
    )
  }

  close(): void {
    this.#pool.close()
    this.#turns.close()
  }

  #turn(connection: Connection, topic: string): SpoolTurn {
    const mine = `publisher = ${literal(this.#name)} AND topic = ${literal(topic)}`
    const idsOf = (parcels: readonly { id: number }[]): string[] => parcels.map(({ id }) => literal(id))
    const together = async (statements: string[]): Promise<void> => {
      await connection.run(['BEGIN', ...statements])
      await connection.run(['COMMIT'])
    }
    const select = async (where: string): Promise<SpooledParcel[]> => {
      type Columns = [number, Buffer, Buffer, Buffer | null, Buffer, Buffer | null]
      const rows = await connection.select<Columns>(
        `SELECT id, ${COLUMNS} FROM millrace_spool WHERE ${where} ORDER BY id`,
      )
      return rows.map(([id, partitioner, compression, placeBy, record, receipt]) => ({
        id,
        partitioner: String(partitioner) as Partitioner,
        compression: String(compression) as Compression,
        placeBy,
        record,
        receipt: receipt?.toString(),
      }))
    }
    return {
      async read(limit) {
        const [doubt] = await connection.select<[Buffer]>(
          `SELECT receipt FROM millrace_spool WHERE ${mine} AND receipt IS NOT NULL LIMIT 1`,
        )
        if (doubt) return select(`${mine} AND receipt = ${literal(doubt[0])}`)
        const sizes = await connection.select<[number, number]>(
          `SELECT id, LENGTH(record) FROM millrace_spool WHERE ${mine} AND receipt IS NULL ORDER BY id ${limitTo(limit)}`,
        )
        const [first] = group(sizes, ([, bytes]) => bytes, READ_BYTES)
        return first ? select(`id IN (${first.map(([id]) => literal(id))})`) : []
      },
      mark: (parcels, receipt) =>
        together(
          forList(
            idsOf(parcels),
            (ids) =>
              `UPDATE millrace_spool FORCE INDEX (PRIMARY) SET receipt = ${literal(receipt)} WHERE id IN (${ids})`,
          ),
        ),
      remove: (parcels) => together(forList(idsOf(parcels), (ids) => deleteByKey('millrace_spool', `id IN (${ids})`))),
    }
  }
}
