import type { Bytes } from '../../core/bytes.ts'
import { RecordError } from '../../core/errors.ts'
import type { Sink, Topic } from '../../core/topic.ts'
import type { AnyRecord } from '../../processors/operator.ts'
import { keyBytes, place } from '../placement.ts'
import type { Destination } from '../plan.ts'
import { sizeAlone } from '../record-batch.ts'
import type { TopicInfo } from '../transport.ts'
import type { Emit } from './unit.ts'

/** Where and when a record is being emitted. Records with no key keep their order by staying in one partition. */
export interface Emitter {
  readonly partition: number
  readonly now: number
}

/** Encodes and places a record, and refuses now what Kafka would refuse once it is too late to undo. */
export function toEmit(from: Emitter, destination: Destination, sink: Topic<unknown>, record: AnyRecord): Emit {
  const { placement, topic } = destination
  const { timestamp, headers } = record
  const key = record.key === null ? null : keyBytes(placement, record.key)
  const value = valueBytes(sink, record.value)
  const size = sizeAlone({ key, value, timestamp, headers })
  checkAccepted(topic.name, topic.info, record, size, from.now)
  const partition = key === null ? from.partition % placement.partitions : place(placement, key)
  return { kind: 'emit', destination, partition, key, value, timestamp, headers, size }
}

export function checkAccepted(
  topic: string,
  limits: Pick<TopicInfo, 'maxBatchBytes' | 'compacted' | 'maxFutureMs' | 'maxPastMs'>,
  { key, timestamp }: { readonly key: unknown; readonly timestamp: number },
  size: number,
  now: number,
): void {
  const { maxBatchBytes, compacted, maxFutureMs, maxPastMs } = limits
  if (size > maxBatchBytes) {
    throw new RecordError('OUTPUT_TOO_LARGE', `The record has ${size} bytes, and "${topic}" accepts ${maxBatchBytes}.`)
  }
  if (key === null && compacted) {
    throw new RecordError('NULL_KEY', `Topic "${topic}" is compacted, so it refuses a record with no key.`)
  }
  if (timestamp - now > maxFutureMs || now - timestamp > maxPastMs) {
    throw new RecordError('BAD_TIMESTAMP', `Topic "${topic}" refuses a timestamp as far off as ${timestamp}.`)
  }
}

export function valueBytes<V>(sink: Sink<V>, value: V): Bytes | null {
  return value === null && sink.tombstones ? null : ownBytes(sink.value.encode(value), sink.name)
}

/** A serde may reuse its buffer. */
export function ownBytes(encoded: unknown, topic: string): Bytes {
  if (typeof encoded === 'string') return encoded
  if (encoded instanceof Uint8Array) return Buffer.from(encoded)
  throw new RecordError(
    'NOT_ENCODED',
    `The serde of "${topic}" gave a value of type ${typeof encoded}, not text or bytes.`,
  )
}
