import { ConfigError } from '../../../core/errors.ts'
import { dayText, periodStart } from '../../../core/period.ts'
import type { Partitioning, SqlTable } from '../../../core/sql-table.ts'
import type { Connection } from '../connection.ts'
import { describing, quoted, quotedName } from './table-sql.ts'

/** A row that was young enough when it was processed must find its partition when it is checkpointed. */
const GRACE_MS = 600_000

interface Partition {
  readonly name: string
  readonly end: number
}

export interface DatedPartition extends Partition {
  readonly expired: boolean
}

export function partitionClause({ by }: Partitioning): string {
  return `PARTITION BY RANGE COLUMNS (${quoted(by.name)}) (PARTITION later VALUES LESS THAN (MAXVALUE))`
}

/** The partitions of a user's table. The first also takes any older row, and the last any newer one. */
export class TablePartitions {
  readonly #table: string
  readonly #rule: Partitioning
  readonly #bounded: readonly Partition[]
  readonly #last: string

  private constructor(table: string, rule: Partitioning, bounded: readonly Partition[], last: string) {
    this.#table = table
    this.#rule = rule
    this.#bounded = bounded
    this.#last = last
  }

  static async read(connection: Connection, table: SqlTable): Promise<TablePartitions> {
    const rule = table.partitions as Partitioning
    const rows = await connection.select(
      `SELECT DISTINCT partition_ordinal_position, partition_name, partition_description, partition_method,
      partition_expression FROM information_schema.partitions WHERE ${describing(table)} ORDER BY 1`,
    )
    const [, last, bound, method, column] = rows.pop()?.map(String) ?? []
    const byColumn = [quoted(rule.by.name), rule.by.name].some((name) => name.toLowerCase() === column?.toLowerCase())
    if (method !== 'RANGE COLUMNS' || !byColumn || bound !== 'MAXVALUE') {
      throw new ConfigError(
        'TABLE_MISMATCH',
        `Table "${table.fullName}" is not partitioned as its "partitions" option needs. Run:\n` +
          `ALTER TABLE ${quotedName(table)} ${partitionClause(rule)};`,
      )
    }
    const bounded = rows.map(([, name, end]) => {
      const [day, time = '00:00'] = String(end).replaceAll("'", '').split(' ')
      return { name: String(name), end: Date.parse(`${day}T${time}Z`) }
    })
    return new TablePartitions(quotedName(table), rule, bounded, last)
  }

  /** The statement that makes the missing partitions, if there are any. */
  toAdd(now: number): string | undefined {
    const { every, keep, ahead } = this.#rule
    const covered = this.#bounded.at(-1)?.end ?? Number.NEGATIVE_INFINITY
    const days = Array.from({ length: keep + 1 + ahead }, (_, at) => periodStart(every, now, at + 1 - keep))
      .filter((end) => end > covered)
      .map(dayText)
    if (days.length === 0) return undefined
    const added = days.map((day) => `PARTITION before_${day.replace(/\D/g, '')} VALUES LESS THAN ('${day}')`)
    const last = quoted(this.#last)
    return `ALTER TABLE ${this.#table} REORGANIZE PARTITION ${last}
      INTO (${added.join()}, PARTITION ${last} VALUES LESS THAN (MAXVALUE))`
  }

  /** All but the last. */
  list(now: number): DatedPartition[] {
    const keptFrom = periodStart(this.#rule.every, now - GRACE_MS, -this.#rule.keep)
    return this.#bounded.map((partition) => ({ ...partition, expired: partition.end <= keptFrom }))
  }

  /** The statement that drops the expired partitions, if there are any. */
  toDrop(now: number): string | undefined {
    const expired = this.list(now).flatMap(({ name, expired }) => (expired ? quoted(name) : []))
    return expired.length === 0 ? undefined : `ALTER TABLE ${this.#table} DROP PARTITION ${expired.join()}`
  }
}
