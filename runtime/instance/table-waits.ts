import { TableError } from '../../core/errors.ts'
import type { SqlTable } from '../../core/sql-table.ts'
import { ROWS_LOCKED, TABLE_LOCKED, type TableSession } from '../../state/table-session.ts'
import type { Host } from './host.ts'
import type { Seat } from './seat.ts'
import type { Seats } from './seats.ts'

const RETRY_MS = 250
const LOCKS = [TABLE_LOCKED, ROWS_LOCKED]

/** `onTable` hears of each table as its turn comes. */
export type Rehearsal = (session: TableSession, onTable: (table: SqlTable) => void) => Promise<unknown>

interface Waiting {
  readonly table: SqlTable
  readonly error: TableError
  readonly rehearsal: Rehearsal
}

export interface TableWaitsParts {
  readonly host: Host & { wake(): void }
  readonly seats: Seats
  halt(seat: Seat, error: Error): void
}

/**
 * The tasks that could not write a table. Each stays out of the instance's checkpoints, which it would hold up, until
 * a rehearsal of the same rows goes through.
 */
export class TableWaits {
  readonly #parts: TableWaitsParts
  readonly #waiting = new Map<Seat, Waiting>()
  /** Those that have passed a rehearsal while others are still waiting. */
  readonly #passed = new Set<Seat>()
  /** Infinity while rehearsals run. */
  #nextAt = 0

  constructor(parts: TableWaitsParts) {
    this.#parts = parts
  }

  /** Discards the task's work since its last checkpoint. */
  add(seat: Seat, table: SqlTable, error: TableError, rehearsal: Rehearsal): void {
    this.#parts.halt(seat, error)
    seat.retryAt = Infinity
    if (error.code === TABLE_LOCKED) this.#passed.clear()
    else this.#passed.delete(seat)
    this.#waiting.set(seat, { table, error, rehearsal })
  }

  /** While one task waits for a lock on the table, each other must pass a rehearsal, and not make all wait in turn. */
  lockOn(table: SqlTable, seat: Seat): TableError | undefined {
    if (this.#passed.has(seat)) return undefined
    return this.#waiting.values().find((each) => each.table === table && LOCKS.includes(each.error.code))?.error
  }

  /** Returns when to ask again. */
  tick(now: number): number {
    if (this.#waiting.size === 0) return Infinity
    if (this.#nextAt <= now) void this.#rehearse()
    return this.#nextAt
  }

  async #rehearse(): Promise<void> {
    const { host, seats } = this.#parts
    this.#nextAt = Infinity
    const locked = new Set<SqlTable>()
    for (const [seat, waiting] of [...this.#waiting]) {
      if (locked.has(waiting.table)) continue
      let { table } = waiting
      const rehearsal = (session: TableSession): Promise<unknown> =>
        waiting.rehearsal(session, (next) => {
          table = next
        })
      const error = seats.all.includes(seat) && (await host.backend.rehearse(rehearsal).catch((error) => error))
      if (error instanceof TableError) {
        this.#waiting.set(seat, { ...waiting, table, error })
        if (error.code === TABLE_LOCKED) locked.add(table)
      } else if (!error) {
        this.#waiting.delete(seat)
        this.#passed.add(seat)
        if (this.#waiting.size === 0) this.#passed.clear()
        seat.retryAt = 0
        host.wake()
      }
    }
    this.#nextAt = host.clock.now() + RETRY_MS
    host.wake()
  }
}
