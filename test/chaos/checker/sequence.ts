import { WINDOWS } from '../job.ts'
import type { Batch, Parsed, Violation } from './evidence.ts'
import { type Change, joinsOf, type Orders, orderName, type Shipment } from './orders.ts'

/** An instance's clock lags MySQL's by as long as its best reading took to arrive. */
const CLOCK_SLACK_MS = 200

interface Sealed {
  readonly record: Parsed<Batch>
  readonly shipments: readonly Shipment[]
}

/** Checks, for each location, the order of its orders and that no batch was sealed before its time. */
export function checkSequence(
  orders: Orders,
  batches: readonly Parsed<Batch>[],
  shipments: ReadonlyMap<string, Shipment>,
  violations: Violation[],
): void {
  const joins = Map.groupBy([...orders.histories.values()].flatMap(joinsOf), ({ body }) => body.location_id)
  for (const [location, records] of Map.groupBy(batches, ({ body }) => body.location_id)) {
    if (records.some(({ key, partition }) => key !== location || partition !== records[0].partition)) {
      violations.push({ kind: 'disordered', message: `The batches of ${location} do not share a key and a partition` })
    }
    const sealed = records.map((record) => ({
      record,
      shipments: record.body.order_ids.flatMap((id) => shipments.get(orderName(location, id)) ?? []),
    }))
    checkLocation(sealed, joins.get(location) ?? [], violations)
  }
}

function checkLocation(batches: readonly Sealed[], joins: readonly Change[], violations: Violation[]): void {
  /** By input partition, the offset of the last order shipped. */
  const reached = new Map<number, number>()
  let ahead = joins
  let previousFlush = -Infinity
  for (const [at, { record, shipments }] of batches.entries()) {
    const { batch_id, flushed_at, reason, order_ids } = record.body
    const report = (kind: Violation['kind'], what: string) =>
      violations.push({ kind, message: `Batch ${batch_id} (${reason}, ${flushed_at}) ${what}` })
    const flushedAt = Date.parse(flushed_at)

    // An order that was cancelled again may have opened the batch, so any not yet passed counts.
    ahead = ahead.filter(({ partition, offset }) => offset > (reached.get(partition) ?? -1))
    const firstSent = ahead.reduce((first, { timestamp }) => Math.min(first, timestamp), Infinity)
    const openedAt = Math.max(previousFlush, firstSent)
    const changedAt = Math.max(previousFlush, ...shipments.map(({ shipped }) => shipped.timestamp))
    const dueAt = { idle: changedAt + WINDOWS.idleMs, 'max-wait': openedAt + WINDOWS.maxWaitMs, 'max-size': changedAt }[
      reason
    ]

    if (dueAt === undefined || (reason === 'max-size') !== order_ids.length >= WINDOWS.maxSize) {
      report('wrong', `has the wrong reason for ${order_ids.length} orders`)
    } else if (order_ids.length > WINDOWS.maxSize) report('wrong', `has ${order_ids.length} orders`)
    else if (shipments.length > 0 && !(flushedAt >= dueAt - CLOCK_SLACK_MS)) {
      report('early', `was sealed at least ${dueAt - flushedAt} ms early`)
    } else if (flushedAt > record.timestamp + CLOCK_SLACK_MS) {
      report('early', `reached Kafka ${flushedAt - record.timestamp} ms before the time it states`)
    } else if (reason === 'idle') {
      const waiting = batches[at + 1]?.shipments.find(
        ({ joined }) => (joined.acknowledgedAt ?? Infinity) < dueAt - CLOCK_SLACK_MS,
      )
      if (waiting) report('early', `took a backlog for silence: Kafka already had ${waiting.joined.body.order_id}`)
    }

    for (const { joined } of shipments) {
      const { partition, offset, body } = joined
      if (offset < (reached.get(partition) ?? -1)) report('disordered', `has ${body.order_id} after a later order`)
      reached.set(partition, offset)
    }
    previousFlush = flushedAt
  }
}
