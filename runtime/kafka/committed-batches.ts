import { BATCH, BatchReader, endOffset, readInt64 } from '../record-batch.ts'
import type { Fetched } from '../transport.ts'

export interface AbortedTransaction {
  readonly producerId: number
  readonly firstOffset: number
}

export const TRANSACTIONAL = 0x10
const CONTROL = 0x20
const ABORT_MARKER = 0

function isAbortMarker(batch: Buffer): boolean {
  return new BatchReader(batch).next()?.key?.readInt16BE(2) === ABORT_MARKER
}

/** Splits what was fetched from `offset` into whole batches, and keeps those that hold committed records. */
export function committedBatches(
  records: Buffer,
  abortedTransactions: readonly AbortedTransaction[],
  offset: number,
): Pick<Fetched, 'batches' | 'nextOffset'> {
  const upcoming = abortedTransactions.toSorted((a, b) => a.firstOffset - b.firstOffset)
  const aborting = new Set<number>()
  const batches: Buffer[] = []
  let begun = 0
  let nextOffset = offset
  for (let at = 0; at + BATCH.magic < records.length; ) {
    const end = at + BATCH.leaderEpoch + records.readUInt32BE(at + BATCH.length)
    if (end > records.length) break
    const batch = records.subarray(at, end)
    at = end
    if (batch[BATCH.magic] !== 2 || batch.length < BATCH.records) {
      // Passed on for `decompress` to refuse, so that the task stops here and says why.
      batches.push(batch)
      return { batches, nextOffset: Math.max(nextOffset, readInt64(batch, BATCH.baseOffset)) + 1 }
    }
    const after = endOffset(batch)
    while (begun < upcoming.length && upcoming[begun].firstOffset < after) aborting.add(upcoming[begun++].producerId)
    const attributes = batch.readInt16BE(BATCH.attributes)
    const producerId = readInt64(batch, BATCH.producerId)
    const aborted = (attributes & TRANSACTIONAL) !== 0 && aborting.has(producerId)
    if (attributes & CONTROL) {
      if (aborted && isAbortMarker(batch)) aborting.delete(producerId)
    } else if (!aborted && after > offset && batch.readInt32BE(BATCH.count) > 0) {
      batches.push(batch)
    }
    nextOffset = Math.max(nextOffset, after)
  }
  return { batches, nextOffset }
}
