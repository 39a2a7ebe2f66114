import { type Connection, createConnection } from 'mysql2/promise'

const ROW_ERRORS = ['ER_DATA_TOO_LONG', 'ER_CHECK_CONSTRAINT_VIOLATED']

export const SAVEPOINT = 'SAVEPOINT event'

export async function connect(uri: string, createTable: string, multipleStatements = false): Promise<Connection> {
  const sql = await createConnection({ uri, multipleStatements })
  await sql.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED')
  await sql.query(createTable)
  return sql
}

/** One commit for all. `save` begins with `SAVEPOINT`, so a row that MySQL refuses is skipped alone; those are returned. */
export function saveTogether<T>(
  sql: Connection,
  events: readonly T[],
  save: (event: T) => Promise<unknown>,
): Promise<T[]> {
  return despiteDeadlocks(async () => {
    const refused: T[] = []
    await sql.beginTransaction()
    for (const event of events) {
      await save(event).catch(async (error) => {
        if (!ROW_ERRORS.includes(error.code)) throw error
        await sql.query('ROLLBACK TO event')
        refused.push(event)
      })
    }
    await sql.commit()
    return refused
  })
}

export async function despiteDeadlocks<T>(transaction: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await transaction()
    } catch (error) {
      if (Object(error).code !== 'ER_LOCK_DEADLOCK') throw error
    }
  }
}
