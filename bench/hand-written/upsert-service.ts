// The upsert job as teams write it by hand: a savepoint, a mark and a guarded upsert for each event.
import { type OrderChange, orderChange } from '../changes/change.ts'
import { COLUMNS, ORDERS, toRow } from '../changes/orders-table.ts'
import { consume, MYSQL_URL } from './consume.ts'
import { connect, SAVEPOINT, saveTogether } from './transaction.ts'

const CREATE = `
  CREATE TABLE IF NOT EXISTS seen (event_id VARCHAR(64) PRIMARY KEY, seen_ms BIGINT NOT NULL) COLLATE utf8mb4_0900_bin`
const MARK = 'INSERT INTO seen VALUES (?, ?)'

const names = Object.keys(COLUMNS)
// Assignments take effect in order, and the version is the last column.
const updates = names
  .slice(1)
  .map((name) => `${name} = IF(new.version > ${ORDERS}.version, new.${name}, ${ORDERS}.${name})`)
const UPSERT = `INSERT INTO ${ORDERS} (${names}) VALUES (${names.map(() => '?')}) AS new ON DUPLICATE KEY UPDATE ${updates}`

const sql = await connect(MYSQL_URL, CREATE, true)

/** One round trip. A mark that exists fails, and the server then skips the upsert. */
async function save(change: OrderChange): Promise<void> {
  const values = [change.event_id, Date.now(), ...Object.values(toRow(change))]
  await sql.query(`${SAVEPOINT}; ${MARK}; ${UPSERT}`, values).catch((error) => {
    if (error.code !== 'ER_DUP_ENTRY') throw error
  })
}

await consume(orderChange, (changes) => saveTogether(sql, changes, save))
