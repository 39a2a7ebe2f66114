import { toBuffer } from '../../core/bytes.ts'
import { MillraceError, messageOf } from '../../core/errors.ts'
import type { Header } from '../../core/headers.ts'
import { MAX_KEY_BYTES } from '../../core/limits.ts'
import { encodeUnbounded } from '../../core/stored-value.ts'
import type { NewDeadLetter } from '../../state/backend.ts'
import { place } from '../placement.ts'
import type { Destination } from '../plan.ts'
import { sizeAlone } from '../record-batch.ts'
import type { Outputs } from './outputs.ts'
import type { Failure, Release, Unit } from './unit.ts'

const MAX_ERROR_LENGTH = 2000

/** The code of an error that is not Millrace's own. */
export const THREW = 'THREW'

export function toDeadLetter({ origin }: Unit, { step, error }: Failure, now: number): NewDeadLetter {
  const code = error instanceof MillraceError ? error.code : THREW
  const cause = { step, code, error: messageOf(error).slice(0, MAX_ERROR_LENGTH).toWellFormed(), failedAt: now }
  if (origin.kind === 'record') {
    const { feed, raw } = origin
    return {
      ...cause,
      origin: { topic: feed.topic, partition: feed.partition, offset: raw.offset },
      timestamp: raw.timestamp,
      // Copies, so that the rest of the fetched batch can be freed.
      key: raw.key && Buffer.from(raw.key),
      value: raw.value && Buffer.from(raw.value),
      headers: raw.headers.map(([name, value]) => [name, value === null ? null : Buffer.from(toBuffer(value))]),
    }
  }
  return {
    ...cause,
    origin: origin.kind === 'release' ? { step: origin.step } : { step: origin.step, punctuator: origin.punctuator },
    timestamp: now,
    key: origin.key === null ? null : Buffer.from(origin.key),
    value: origin.kind === 'release' ? releasedBytes(origin) : null,
    headers: [],
  }
}

function releasedBytes({ make }: Release): Buffer | null {
  try {
    return Buffer.from(encodeUnbounded(make()))
  } catch {
    return null
  }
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
