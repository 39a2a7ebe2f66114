import { type Connection, createConnection, type RowDataPacket } from 'mysql2/promise'

async function inTransaction<T>(url: string, work: (connection: Connection) => Promise<T>): Promise<T> {
  const connection = await createConnection({ uri: url, rowsAsArray: true, supportBigNumbers: true })
  try {
    await connection.query('START TRANSACTION WITH CONSISTENT SNAPSHOT')
    const result = await work(connection)
    await connection.commit()
    return result
  } finally {
    await connection.end()
  }
}

/** Takes every row of a database at one moment. Returns what puts them back, in place of the rows that it has then. */
export async function dump(url: string): Promise<() => Promise<void>> {
  const tables = new Map<string, RowDataPacket[]>()
  await inTransaction(url, async (connection) => {
    const select = async (sql: string) => (await connection.query<RowDataPacket[]>(sql))[0]
    for (const row of await select("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'"))
      tables.set(row[0], await select(`SELECT * FROM ${row[0]}`))
  })
  return () =>
    inTransaction(url, async (connection) => {
      // A checkpoint locks its task first, so any other order could deadlock with one.
      await connection.query('DELETE FROM millrace_tasks')
      for (const [table, rows] of tables) {
        await connection.query(`DELETE FROM ${table}`)
        if (rows.length > 0) await connection.query(`INSERT INTO ${table} VALUES ?`, [rows])
      }
    })
}
