// The failures that Kafka and its memory twin report alike.
import { FencedError, StopError, UnavailableError } from '../core/errors.ts'
import type { Membership, TopicPartition } from './transport.ts'

export function nameOf({ topic, partition }: TopicPartition): string {
  return `"${topic}" partition ${partition}`
}

export function transportClosed(): UnavailableError {
  return new UnavailableError('TRANSPORT_CLOSED', 'The connection to Kafka has been closed.')
}

export function publisherFenced(transactionalId: string): FencedError {
  return new FencedError(
    'PUBLISHER_FENCED',
    `Publisher "${transactionalId}" is fenced: another instance took over one of its tasks, or its transaction timed out.`,
  )
}

export function publisherNotReady(transactionalId: string): FencedError {
  return new FencedError(
    'PUBLISHER_NOT_READY',
    `Publisher "${transactionalId}" must start a new epoch first: it has none, or a call failed in the last one.`,
  )
}

export function membershipLost(group: string, { generation }: Membership): FencedError {
  return new FencedError('MEMBERSHIP_LOST', `Generation ${generation} of group "${group}" is over for this instance.`)
}

export function offsetsUnstable(group: string): UnavailableError {
  return new UnavailableError(
    'OFFSETS_UNSTABLE',
    `An open transaction holds offsets of group "${group}". They can be read once it ends or times out.`,
  )
}

export function unpublishable(target: TopicPartition, why: string): StopError {
  return new StopError(
    'UNPUBLISHABLE',
    `Cannot publish to ${nameOf(target)}: ${why}. The task goes on by itself once it can. ` +
      '"millrace resolve skip" drops every output of its last checkpoint instead.',
  )
}

export function batchTooLarge(target: TopicPartition, bytes: number): StopError {
  return unpublishable(target, `a batch of ${bytes} bytes is more than it accepts. Raise the topic's max.message.bytes`)
}

export function outputMissing(target: TopicPartition): StopError {
  return unpublishable(target, 'it does not exist. Create the topic, with at least as many partitions as it had')
}

export function topicRecreated(source: TopicPartition): StopError {
  return new StopError(
    'TOPIC_RECREATED',
    `Cannot read ${nameOf(source)}: the topic was deleted, so the stored offset names no record of it.`,
  )
}

export function offsetOutOfRange(source: TopicPartition, offset: number, start: number, end: number): StopError {
  const why = offset < start ? 'Records were deleted before they were read' : 'Kafka has lost records that were read'
  return new StopError(
    'OFFSET_OUT_OF_RANGE',
    `Cannot read ${nameOf(source)} from offset ${offset}: its log runs from ${start} to ${end}. ${why}.`,
  )
}
