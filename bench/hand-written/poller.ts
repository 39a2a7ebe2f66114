import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { SealReason } from 'millrace'
import type { Connection, RowDataPacket } from 'mysql2/promise'
import { durationOption } from '../../core/units.ts'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import type { Settings } from '../../examples/warehouse/settings.ts'
import type { TransferBatch } from '../../examples/warehouse/topics.ts'
import { sumItems } from '../../examples/warehouse/totals.ts'
import { despiteDeadlocks } from './transaction.ts'

const POLL_MS = 1000
const PENDING = `
  SELECT location_id, COUNT(*) AS size, MIN(created_at) AS first, MAX(updated_at) AS last
  FROM buffer WHERE state = 'pending' GROUP BY location_id`
const CLAIM = `
  UPDATE buffer SET state = 'claimed', batch_id = ? WHERE state = 'pending' AND location_id = ? ORDER BY id LIMIT ?`
const CLAIMED = `state = 'claimed' AND location_id = ? AND batch_id = ?`

/** Claims each batch that is due, sends it and marks it, for ever. */
export async function poll(
  sql: Connection,
  { maxSize, idle, maxWait }: Settings,
  send: (batch: TransferBatch) => Promise<unknown>,
): Promise<never> {
  const [idleMs, maxWaitMs] = [idle, maxWait].map((time) => durationOption.parse(time))
  const query = async (text: string, ...values: (string | number)[]): Promise<RowDataPacket[]> =>
    (await despiteDeadlocks(() => sql.query<RowDataPacket[]>(text, values)))[0]

  async function flush(location_id: string, reason: SealReason): Promise<void> {
    const batch_id = randomUUID()
    await query(CLAIM, batch_id, location_id, maxSize)
    const rows = await query(`SELECT payload FROM buffer WHERE ${CLAIMED} ORDER BY id`, location_id, batch_id)
    if (rows.length === 0) return
    const requests = rows.map(({ payload }): TransferRequest => JSON.parse(payload))
    const order_ids = requests.map(({ order_id }) => order_id)
    const flushed_at = new Date().toISOString()
    await send({ batch_id, location_id, order_ids, items: sumItems(requests), flushed_at, reason })
    await query(`UPDATE buffer SET state = 'sent' WHERE ${CLAIMED}`, location_id, batch_id)
  }

  for (;;) {
    const now = Date.now()
    for (const { location_id, size, first, last } of await query(PENDING)) {
      for (let left = size; left >= maxSize; left -= maxSize) await flush(location_id, 'max-size')
      if (size >= maxSize) continue
      if (now > first + maxWaitMs) await flush(location_id, 'max-wait')
      else if (now > last + idleMs) await flush(location_id, 'idle')
    }
    await sleep(POLL_MS)
  }
}
