// Version 0 of the encoding that Kafka's own consumers use, which its tools and lag exporters can read.
import { Reader, Writer } from '@platformatic/kafka'
import type { TopicPartition } from '../transport.ts'
import { byTopic } from './by-topic.ts'

export const PROTOCOL_TYPE = 'consumer'
export const PROTOCOL_NAME = 'millrace'

const VERSION = 0
const COUNTER_BYTES = 4

/** A follower that joins with unchanged bytes starts no rebalance, so the user data begins with a count of joins. */
export function encodeSubscription(topics: readonly string[], joins: number, data: Buffer): Buffer {
  const counter = Buffer.alloc(COUNTER_BYTES)
  counter.writeUInt32BE(joins >>> 0)
  const writer = Writer.create().appendInt16(VERSION)
  writer.appendArray([...topics], (_, topic) => writer.appendString(topic, false), false, false)
  return writer.appendBytes(Buffer.concat([counter, data]), false).buffer
}

export function subscriptionData(subscription: Buffer): Buffer {
  const reader = Reader.from(subscription).skip(2)
  reader.readArray(() => reader.readString(false), false, false)
  return reader.readBytes(false).subarray(COUNTER_BYTES)
}

export function encodeAssignment(assigned: readonly TopicPartition[]): Buffer {
  const writer = Writer.create().appendInt16(VERSION)
  const topics = byTopic(assigned, ({ partition }) => partition)
  writer.appendInt32(topics.length)
  for (const { name, partitions } of topics) {
    writer.appendString(name, false).appendArray(partitions, (_, index) => writer.appendInt32(index), false, false)
  }
  return writer.appendBytes(null, false).buffer
}

export function decodeAssignment(assignment: Buffer): TopicPartition[] {
  if (assignment.length === 0) return []
  const reader = Reader.from(assignment).skip(2)
  const readTopic = (): TopicPartition[] => {
    const topic = reader.readString(false)
    return reader.readArray(() => ({ topic, partition: reader.readInt32() }), false, false)
  }
  return reader.readArray(readTopic, false, false).flat()
}
