import { toBuffer } from '../../core/bytes.ts'
import { MillraceError, messageOf } from '../../core/errors.ts'
import type { Header, Headers } from '../../core/headers.ts'
import { MAX_KEY_BYTES } from '../../core/limits.ts'
import { encodeUnbounded } from '../../core/stored-value.ts'
import type { LetterContent, NewDeadLetter, StepOrigin } from '../../state/dead-letter.ts'
import { place } from '../placement.ts'
import type { Destination } from '../plan.ts'
import { type RawRecord, sizeAlone } from '../record-batch.ts'
import type { TopicPartition } from '../transport.ts'
import { withoutMark } from './delay-mark.ts'
import type { Outputs } from './outputs.ts'
import type { Failure, Unit } from './unit.ts'

const MAX_ERROR_LENGTH = 2000

/** The code of an error that is not Millrace's own. */
export const THREW = 'THREW'

export type Cause = Pick<LetterContent, 'step' | 'code' | 'error' | 'failedAt'>
export type LetterRecord = Pick<LetterContent, 'origin' | 'timestamp' | 'key' | 'value' | 'headers'>

export function causeOf({ step, error }: Failure, now: number): Cause {
  const code = error instanceof MillraceError ? error.code : THREW
  return { step, code, error: messageOf(error).slice(0, MAX_ERROR_LENGTH).toWellFormed(), failedAt: now }
}

/** Copies, so that the rest of the fetched batch can be freed. */
export function copyHeaders(headers: Headers): LetterRecord['headers'] {
  return withoutMark(headers).map(([name, value]) => [name, value === null ? null : Buffer.from(toBuffer(value))])
}

export function recordOf({ origin }: Unit, now: number): LetterRecord {
  if (origin.kind === 'letter') return origin.letter
  if (origin.kind === 'release') {
    const { step, key, make, from: { timestamp = now, headers = [] } = {} } = origin
    return stepRecord({ step }, { key, timestamp, headers }, () => encodeUnbounded(make()))
  }
  if (origin.kind === 'punctuation') {
    const { step, punctuator, key } = origin
    return stepRecord({ step, punctuator }, { key, timestamp: now, headers: [] }, () => null)
  }
  return topicRecord(origin.feed, origin.raw)
}

export function topicRecord({ topic, partition }: TopicPartition, raw: RawRecord): LetterRecord {
  return {
    origin: { topic, partition, offset: raw.offset },
    timestamp: raw.timestamp,
    key: raw.key && Buffer.from(raw.key),
    value: raw.value && Buffer.from(raw.value),
    headers: copyHeaders(raw.headers),
  }
}

/** If `encode` throws, the letter has no value. */
export function stepRecord(
  origin: StepOrigin,
  { key, timestamp, headers }: { key: string | null; timestamp: number; headers: Headers },
  encode: () => string | null,
): LetterRecord {
  let text: string | null = null
  try {
    text = encode()
  } catch {}
  const bytes = (given: string | null): Buffer | null => (given === null ? null : Buffer.from(given))
  return { origin, timestamp, key: bytes(key), value: bytes(text), headers: copyHeaders(headers) }
}

export function sizeOfDeadLetter(letter: NewDeadLetter): number {
  return sizeAlone(letter) + 2 * letter.error.length
}

/** The copy has the original bytes. If the topic cannot take them, it goes without, and says so. */
export function copyToTopic(letter: NewDeadLetter, destination: Destination, from: number, outputs: Outputs): void {
  const { key, value, failedAt: timestamp } = letter
  const facts = { error: letter.error, code: letter.code, step: letter.step }
  const origin = Object.entries(letter.origin).map(([name, fact]) => [`origin-${name}`, fact])
  const cause = [...Object.entries(facts), ...origin].map(([name, fact]): Header => [`millrace-${name}`, String(fact)])
  const record = { key, value, timestamp, headers: [...letter.headers, ...cause] }
  const size = sizeAlone(record)
  const { placement, topic } = destination
  const partition = key === null ? from % placement.partitions : place(placement, key)
  const fallback = {
    key: key && key.length <= MAX_KEY_BYTES ? key : null,
    value: null,
    timestamp,
    headers: [...cause, ['millrace-omitted', 'too large for this topic; see millrace_dead_letters in MySQL'] as const],
  }
  const emit = { kind: 'emit', destination, partition, size, ...record } as const
  outputs.add(emit, size > topic.info.maxBatchBytes ? fallback : undefined)
}
