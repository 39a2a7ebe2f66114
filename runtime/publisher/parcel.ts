import { toBuffer } from '../../core/bytes.ts'
import { checkTimestamp } from '../../core/event-time.ts'
import { toKey } from '../../core/key.ts'
import type { Sink } from '../../core/topic.ts'
import { HOUR_MS, MIB } from '../../core/units.ts'
import type { Parcel } from '../../state/mysql/spool.ts'
import { BatchWriter, sizeAlone } from '../record-batch.ts'
import { checkAccepted, ownBytes, valueBytes } from '../task/emit.ts'
import type { TopicInfo } from '../transport.ts'
import type { SendOptions } from './publisher-options.ts'

/** A broker's defaults, which stand in until Kafka has described the topic. */
const USUAL_LIMITS = { maxBatchBytes: MIB, compacted: false, maxFutureMs: HOUR_MS, maxPastMs: Infinity }

/** Encodes a record, and refuses now what Kafka would refuse once the caller has gone. */
export function toParcel<V>(
  topic: Sink<V>,
  value: V,
  { key: given, headers = [], timestamp }: SendOptions,
  info: TopicInfo | undefined,
  spreadBy: (key: string) => string | undefined,
): Parcel {
  const { name, partitioner = 'java', compression } = topic
  const now = Date.now()
  if (timestamp !== undefined) checkTimestamp(timestamp)
  const text = given === null ? null : toKey(given)
  const key = text === null ? null : toBuffer(ownBytes(topic.key.encode(text), name))
  const record = { key, value: valueBytes(topic, value), timestamp: timestamp ?? now, headers }
  const size = sizeAlone(record)
  checkAccepted(name, info ?? USUAL_LIMITS, record, size, now)
  const writer = new BatchWriter(size)
  writer.append(record)
  const spread = text === null ? undefined : spreadBy(text)
  return {
    partitioner,
    compression,
    placeBy: spread === undefined ? key : Buffer.from(spread),
    record: writer.finish(),
  }
}
