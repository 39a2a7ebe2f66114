import { MillraceError, messageOf, RecordError, StopError } from '../../core/errors.ts'
import { checkEventTime } from '../../core/event-time.ts'
import type { Serde } from '../../core/serde.ts'
import { type AnyRecord, synchronous } from '../../processors/operator.ts'
import type { SourceStep } from '../../topology/step.ts'
import { contentBytes, type RawRecord } from '../record-batch.ts'

/** An internal topic's keys are written with `stageKeys`, so that they lie beside those of the stage's other inputs. */
export function decode(step: SourceStep, raw: RawRecord, now: number, stageKeys: Serde<string>): AnyRecord {
  const { topic, maxBytes, timestamp: timeOf } = step
  const { key, value, timestamp, headers } = raw
  if (value === null && !topic.tombstones && !step.table) {
    throw new RecordError('TOMBSTONE', 'The record is a tombstone: it has no value.')
  }
  const size = contentBytes(raw)
  if (size > maxBytes) {
    throw new RecordError('RECORD_TOO_LARGE', `The record has ${size} bytes; this source's maxBytes is ${maxBytes}.`)
  }
  const record = {
    key: key && decodeKey(step.internal ? stageKeys : topic.key, key),
    value: value && decodeValue(topic.value, value),
    timestamp,
    headers,
  }
  if (timeOf && record.value !== null)
    record.timestamp = checkEventTime(synchronous(timeOf(record.value, record.key, record)), now)
  return record
}

function decodeKey(serde: Serde<string>, bytes: Buffer): string {
  try {
    return serde.decode(bytes)
  } catch (error) {
    if (error instanceof StopError) throw error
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
