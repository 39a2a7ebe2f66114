import type { TopicPartition } from '../transport.ts'
import { nameOf, outputMissing, publisherFenced, unpublishable } from '../transport-errors.ts'
import type { NotFound } from './leaders.ts'
import { refusalError } from './setback.ts'

const FENCED = ['PRODUCER_FENCED', 'INVALID_PRODUCER_EPOCH', 'INVALID_PRODUCER_ID_MAPPING', 'INVALID_TXN_STATE']

const HOPELESS: Readonly<Record<string, string>> = {
  TOPIC_AUTHORIZATION_FAILED: 'this user may not write to the topic. Grant the right',
  INVALID_TOPIC_EXCEPTION: 'clients may not write to that topic',
  INVALID_RECORD: 'the topic refuses one of the records',
  INVALID_TIMESTAMP: "a record's timestamp is outside the range that the topic accepts",
  RECORD_LIST_TOO_LARGE: "a batch is larger than a log segment. Raise the topic's segment.bytes",
  UNSUPPORTED_COMPRESSION_TYPE: "the broker does not accept the compression. Choose another in the topic's options",
  UNSUPPORTED_FOR_MESSAGE_FORMAT: "the topic's message format is too old for transactions",
}

/** The error for a refusal of any request in a transaction. */
export function transactionError(transactionalId: string, refusal: string, action: string): Error {
  if (FENCED.includes(refusal)) return publisherFenced(transactionalId)
  return refusalError(refusal, `${action} for publisher "${transactionalId}"`)
}

/** The error for a refusal that concerns one output partition. */
export function outputError(
  transactionalId: string,
  target: TopicPartition,
  refusal: string,
  detail?: string | null,
): Error {
  const why = HOPELESS[refusal]
  if (why) return unpublishable(target, detail ? `${why} (${detail})` : why)
  return transactionError(transactionalId, refusal, `write to ${nameOf(target)}`)
}

export const outputNotFound: NotFound = (target, refusal) => {
  if (refusal === undefined) return outputMissing(target)
  const why = HOPELESS[refusal]
  return why ? unpublishable(target, why) : refusalError(refusal, `describe topic "${target.topic}"`)
}
