import { type Amendment, type Batch, type Builder, type Topology, topology } from 'millrace'
import type { TransferRequest } from './request.ts'
import type { Settings } from './settings.ts'
import { type TransferAmendment, type TransferBatch, topicsFor } from './topics.ts'
import { sameContent, sumItems } from './totals.ts'

function toTransferBatch(batch: Batch<TransferRequest>, location_id: string): TransferBatch {
  return {
    batch_id: batch.id,
    location_id,
    order_ids: batch.items.map((request) => request.order_id),
    items: sumItems(batch.items),
    flushed_at: new Date(batch.sealedAt).toISOString(),
    reason: batch.reason,
  }
}

/** Of the parts of a slip that grow with its orders. */
function slipBytes(requests: readonly TransferRequest[]): number {
  return Buffer.byteLength(JSON.stringify([requests.map((request) => request.order_id), sumItems(requests)]))
}

function toTransferAmendment({ id, batchId, previous, value }: Amendment<TransferRequest>): TransferAmendment {
  const { location_id, order_id } = value
  return { amendment_id: id, batch_id: batchId, location_id, order_id, previous, request: value }
}

/** Merges per-order transfer requests into one batch per warehouse. */
export function warehouse(settings: Settings): Topology {
  const { idle, maxWait, maxSize, retention, keyed } = settings
  const { requests, batches, amendments, deadLetters } = topicsFor(settings)
  const location = (request: TransferRequest): string => request.location_id

  function define(builder: Builder): void {
    // Reading an old topic from its start would ship its orders again.
    const stream = builder.stream(requests, { requireStart: true })
    const byWarehouse = keyed ? stream.groupByKey({ key: location }) : stream.groupBy('by-warehouse', location)
    byWarehouse
      .batch('transfers', {
        idle,
        maxWait,
        maxSize,
        retention,
        id: (request) => request.order_id,
        version: (request) => request.version,
        cancels: (request) => request.cancelled === true,
        same: sameContent,
        sizeOf: slipBytes,
        amendments: (late) => late.mapValues(toTransferAmendment).to(amendments),
      })
      .mapValues(toTransferBatch)
      .to(batches)
  }

  return topology('warehouse', define, { deadLetterTopic: deadLetters })
}
