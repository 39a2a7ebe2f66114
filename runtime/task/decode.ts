import { MillraceError, messageOf, RecordError } from '../../core/errors.ts'
import type { Serde } from '../../core/serde.ts'
import type { AnyRecord } from '../../processors/operator.ts'
import type { SourceStep } from '../../topology/step.ts'
import { contentBytes, type RawRecord } from '../record-batch.ts'

export function decode({ topic, maxBytes }: SourceStep, raw: RawRecord): AnyRecord {
  const { key, value, timestamp, headers } = raw
  if (value === null) throw new RecordError('TOMBSTONE', 'The record is a tombstone: it has no value.')
  const size = contentBytes(raw)
  if (size > maxBytes) {
    throw new RecordError('RECORD_TOO_LARGE', `The record has ${size} bytes; this source's maxBytes is ${maxBytes}.`)
  }
  return { key: key && decodeKey(topic.key, key), value: decodeValue(topic.value, value), timestamp, headers }
}

function decodeKey(serde: Serde<string>, bytes: Buffer): string {
  try {
    return serde.decode(bytes)
  } catch (error) {
    throw new RecordError('BAD_KEY', `The key cannot be read: ${messageOf(error)}`)
  }
}

/** Whatever a serde throws is the record's fault. */
function decodeValue(serde: Serde<unknown>, bytes: Buffer): unknown {
  try {
    return serde.decode(bytes)
  } catch (error) {
    throw error instanceof MillraceError ? error : new RecordError('UNDECODABLE', messageOf(error))
  }
}
