import { dayText } from '../../core/period.ts'
import { DAY_MS } from '../../core/units.ts'
import { BLOCK_IDS_PER_MS } from '../backend.ts'
import type { Connection } from './connection.ts'
import { createTable } from './migrations.ts'
import { DDL_TIMEOUT_MS } from './timings.ts'

const IDS_PER_DAY = DAY_MS * BLOCK_IDS_PER_MS
const DAYS_AHEAD = 3
const PARTITIONS_PER_RETENTION = 100
/** MySQL allows 8,192 partitions, which at this width last for centuries. */
const WIDEST_DAYS = 32
/** From this many on, as behind an entry that stays pending for years, new partitions are the widest. */
const MANY_PARTITIONS = 500

const COLUMNS = 'part INT NOT NULL, id BIGINT NOT NULL, plain_size INT, bytes LONGBLOB NOT NULL, PRIMARY KEY (part, id)'

export function blocksTableName(storeId: number): string {
  return `millrace_blocks_${storeId}`
}

/**
 * The ends of the partitions to add after those that end at `ends`, in days since the epoch. Days on which the app did
 * not run share one partition.
 */
export function daysToAdd(ends: readonly number[], now: number, retentionMs: number): number[] {
  const today = Math.floor(now / DAY_MS)
  const wanted = Math.ceil(retentionMs / DAY_MS / PARTITIONS_PER_RETENTION)
  const width = ends.length >= MANY_PARTITIONS ? WIDEST_DAYS : Math.max(1, Math.min(wanted, WIDEST_DAYS))
  const added: number[] = []
  for (let end = ends.at(-1) ?? Number.NEGATIVE_INFINITY; end <= today + DAYS_AHEAD; ) {
    end = end < today ? today : end + width
    added.push(end)
  }
  return added
}

/** The partitions of one ledger's blocks. The first also takes any older id, and the last any newer one. */
export class BlocksTable {
  readonly name: string
  readonly #connection: Connection

  constructor(connection: Connection, storeId: number) {
    this.name = blocksTableName(storeId)
    this.#connection = connection
  }

  /** The day before which each partition but the last ends, in order. Undefined if there is no table. */
  async readEnds(): Promise<number[] | undefined> {
    const rows = await this.#connection.select<[Buffer]>(
      `SELECT partition_description FROM information_schema.partitions
      WHERE table_schema = DATABASE() AND table_name = _utf8mb4'${this.name}' ORDER BY partition_ordinal_position`,
    )
    return rows.length === 0 ? undefined : rows.slice(0, -1).map(([bound]) => Number(bound.toString()) / IDS_PER_DAY)
  }

  async create(ends: readonly number[]): Promise<void> {
    await this.#change(`${createTable(this.name, COLUMNS)} PARTITION BY RANGE (id) (${definitions(ends)})`)
  }

  async add(ends: readonly number[]): Promise<void> {
    await this.#change(`ALTER TABLE ${this.name} REORGANIZE PARTITION later INTO (${definitions(ends)})`)
  }

  async drop(ends: readonly number[]): Promise<void> {
    await this.#change(`ALTER TABLE ${this.name} DROP PARTITION ${ends.map(partitionName).join(', ')}`)
  }

  async empty(): Promise<void> {
    await this.#change(`TRUNCATE TABLE ${this.name}`)
  }

  async remove(): Promise<void> {
    await this.#change(`DROP TABLE IF EXISTS ${this.name}`)
  }

  async #change(statement: string): Promise<void> {
    await this.#connection.run([statement], DDL_TIMEOUT_MS)
  }
}

export function partitionName(end: number): string {
  return `before_${dayText(end * DAY_MS).replace(/\D/g, '')}`
}

function definitions(ends: readonly number[]): string {
  const days = ends.map((end) => `PARTITION ${partitionName(end)} VALUES LESS THAN (${end * IDS_PER_DAY})`)
  return [...days, 'PARTITION later VALUES LESS THAN MAXVALUE'].join(', ')
}

/** Those of the partitions that end before the oldest pending block. */
export async function withoutPending(reader: Connection, storeId: number, ends: number[]): Promise<number[]> {
  const [[oldest]] = await reader.select<[number | null]>(
    `SELECT MIN(oldest) FROM millrace_pending WHERE store_id = ${storeId}`,
  )
  return ends.filter((end) => oldest === null || end * IDS_PER_DAY <= oldest)
}
