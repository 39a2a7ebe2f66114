import { crc32c, Reader } from '@platformatic/kafka'
import { BATCH } from '../record-batch.ts'

/** The CRC that a batch should carry. */
export function checksum(batch: Buffer): number {
  // The client's native CRC copies a plain buffer first, but reads its own buffer type in place.
  return crc32c(Reader.from(batch.subarray(BATCH.attributes)).buffer)
}
