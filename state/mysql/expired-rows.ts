import { DAY_MS } from '../../core/units.ts'
import type { Connection } from './connection.ts'
import { paced, ROWS_AT_ONCE } from './paced.ts'
import { deleteByKey, forList, literal, tuple } from './sql.ts'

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
 * a checkpoint holds. It never waits for one, so it cannot deadlock with one. A row that was written under a longer
 * retention, or none, gets the present one from now on.
 */
export async function removeExpiredRows(
  connection: Connection,
  storeId: number,
  now: number,
  retentionMs: number,
): Promise<void> {
  const latest = literal(now + retentionMs)
  // A walk may take long, and what is written meanwhile is not outliving anything.
  const outlives =
    retentionMs === Infinity ? 'FALSE' : `(expires_at IS NULL OR expires_at > ${literal(now + retentionMs + DAY_MS)})`
  const shorten = (list: string): string =>
    `UPDATE millrace_rows FORCE INDEX (PRIMARY) SET expires_at = ${latest} WHERE (store_id, part, row_key, sub_key) IN (${list})`
  const remove = (list: string): string =>
    deleteByKey('millrace_rows', `(store_id, part, row_key, sub_key) IN (${list})`)
  let from: Key | undefined
  await paced(async () => {
    const rest = `${SELECT_KEYS} WHERE store_id = ${storeId} AND ${compared('>', from)}`
    const [next] = await connection.select<Key>(
      `${rest} ORDER BY part, row_key, sub_key LIMIT 1 OFFSET ${ROWS_AT_ONCE}`,
    )
    const lock = (condition: string): string =>
      `${rest} AND ${compared('<', next)} AND ${condition} FOR UPDATE SKIP LOCKED`
    const [, ...found] = await connection.run(['BEGIN', lock(`expires_at <= ${literal(now)}`), lock(outlives)])
    const [expired, outliving] = found.map((keys) => (keys as Key[]).map((key) => tuple(storeId, ...key)))
    await connection.run([...forList(expired, remove), ...forList(outliving, shorten), 'COMMIT'])
    from = next
    return next !== undefined
  })
}
