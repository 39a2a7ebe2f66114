import type { Bytes } from '../core/bytes.ts'
import { type Partitioner, partitionOf } from '../core/partitioner.ts'
import type { Serde } from '../core/serde.ts'

/** Which partition each key belongs in. */
export interface Placement {
  readonly serde: Serde<string>
  partitions: number
  /** Undefined until it has been learnt. All keys accepted so far then lie where either would put them. */
  partitioner: Partitioner | undefined
}

export function keyBytes({ serde }: Placement, key: string): Bytes {
  const bytes = serde.encode(key)
  // Copied, because a serde may reuse its buffer.
  return typeof bytes === 'string' ? bytes : Buffer.from(bytes)
}

export function place({ partitioner = 'java', partitions }: Placement, key: Bytes): number {
  return partitionOf(partitioner, key, partitions)
}
