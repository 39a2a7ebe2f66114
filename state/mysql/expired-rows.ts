import type { Connection } from './connection.ts'
import { deleteByKey, forList, literal, tuple } from './sql.ts'

const ROWS_AT_ONCE = 1000
const SELECT_KEYS = 'SELECT part, row_key, sub_key FROM millrace_rows FORCE INDEX (PRIMARY)'

type Key = [part: number, key: Buffer, subKey: Buffer]

/** Spelt out, since the server does not use an index to compare tuples. */
function compared(sign: '<' | '>', key: Key | undefined): string {
  if (!key) return 'TRUE'
  const [part, rowKey, subKey] = key.map(literal)
  const last = sign === '>' ? '>=' : '<'
  return `(part ${sign} ${part} OR part = ${part} AND
    (row_key ${sign} ${rowKey} OR row_key = ${rowKey} AND sub_key ${last} ${subKey}))`
}

/**
 * Walks the whole store, which costs less than an index on expiry would cost every write. It passes over the rows that
 * a checkpoint holds. It never waits for one, so it cannot deadlock with one.
 */
export async function removeExpiredRows(connection: Connection, storeId: number, now: number): Promise<void> {
  const remove = (list: string): string =>
    deleteByKey('millrace_rows', `(store_id, part, row_key, sub_key) IN (${list})`)
  let from: Key | undefined
  do {
    const rest = `${SELECT_KEYS} WHERE store_id = ${storeId} AND ${compared('>', from)}`
    const [next] = await connection.select<Key>(
      `${rest} ORDER BY part, row_key, sub_key LIMIT 1 OFFSET ${ROWS_AT_ONCE}`,
    )
    const [, expired] = await connection.run([
      'BEGIN',
      `${rest} AND ${compared('<', next)} AND expires_at <= ${literal(now)} FOR UPDATE SKIP LOCKED`,
    ])
    const keys = (expired as Key[]).map((key) => tuple(storeId, ...key))
    await connection.run([...forList(keys, remove), 'COMMIT'])
    from = next
  } while (from)
}
