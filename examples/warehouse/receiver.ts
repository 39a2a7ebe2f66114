import { Consumer, FetchIsolationLevels, stringDeserializers } from '@platformatic/kafka'
import { type Connection, createConnection, type ResultSetHeader } from 'mysql2/promise'
import type { Item, TransferRequest } from './request.ts'
import type { TransferAmendment, TransferBatch } from './topics.ts'

export type Slip = TransferBatch | TransferAmendment

export interface ReceiverOptions {
  readonly brokers: readonly string[]
  /** The warehouse's own database. */
  readonly mysqlUrl: string
  readonly group: string
  /** The batches topic and the amendments topic. */
  readonly topics: readonly string[]
  readonly signal: AbortSignal
}

export interface Receipt {
  readonly slip: Slip
  /** False for a slip that was applied before. */
  readonly applied: boolean
}

const TABLES = [
  'CREATE TABLE IF NOT EXISTS applied_slips (slip_id VARBINARY(255) PRIMARY KEY)',
  `CREATE TABLE IF NOT EXISTS transfer_lines (
    id BIGINT AUTO_INCREMENT PRIMARY KEY,
    slip_id VARBINARY(255) NOT NULL,
    location_id BLOB NOT NULL,
    sku MEDIUMBLOB NOT NULL,
    quantity BIGINT NOT NULL
  )`,
]

/**
 * A stand-in for the warehouse's system. It yields each slip once its lines are committed, until `signal` aborts.
 * Offsets are committed last, so a failure brings the slip again, and its id makes that harmless.
 */
export async function* receive({ brokers, mysqlUrl, group, topics, signal }: ReceiverOptions): AsyncGenerator<Receipt> {
  const database = await createConnection(mysqlUrl)
  const consumer = new Consumer({
    clientId: 'warehouse-receiver',
    groupId: group,
    bootstrapBrokers: [...brokers],
    deserializers: stringDeserializers,
  })
  try {
    for (const table of TABLES) await database.query(table)
    const records = await consumer.consume({
      topics: [...topics],
      // Otherwise a publish that was aborted and repeated is read twice.
      isolationLevel: FetchIsolationLevels.READ_COMMITTED,
      mode: 'committed',
      fallbackMode: 'earliest',
      autocommit: false,
      maxWaitTime: 250,
    })
    if (signal.aborted) return
    signal.addEventListener('abort', () => void records.close())
    for await (const record of records) {
      const slip: Slip = JSON.parse(record.value)
      const applied = await applyOnce(database, slip)
      await record.commit()
      yield { slip, applied }
    }
  } finally {
    await Promise.all([consumer.close(true), database.end()])
  }
}

/** The mark and the lines commit together, or neither does. */
async function applyOnce(database: Connection, slip: Slip): Promise<boolean> {
  const id = 'amendment_id' in slip ? slip.amendment_id : slip.batch_id
  const lines = linesOf(slip).map(({ sku, quantity }) => [id, slip.location_id, sku, quantity])
  await database.beginTransaction()
  const [mark] = await database.query<ResultSetHeader>('INSERT IGNORE INTO applied_slips VALUES (?)', [id])
  const fresh = mark.affectedRows === 1
  if (fresh && lines.length > 0) {
    await database.query('INSERT INTO transfer_lines (slip_id, location_id, sku, quantity) VALUES ?', [lines])
  }
  await database.commit()
  return fresh
}

/** An amendment is booked as a difference, so the totals are right even if it is read before its batch. */
function linesOf(slip: Slip): Item[] {
  if (!('amendment_id' in slip)) return slip.items
  const wanted = ({ cancelled, items = [] }: TransferRequest): Item[] => (cancelled ? [] : items)
  return [...wanted(slip.previous).map(({ sku, quantity }) => ({ sku, quantity: -quantity })), ...wanted(slip.request)]
}
