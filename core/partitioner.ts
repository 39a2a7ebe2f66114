import { crc32 } from 'node:zlib'

/** `java` is murmur2, as in the Java client and KafkaJS. `librdkafka` is CRC32, as in its default setting. */
export const PARTITIONERS = ['java', 'librdkafka'] as const
export type Partitioner = (typeof PARTITIONERS)[number]

const MIX = 0x5bd1e995

/** Kafka's variant, as a signed 32-bit integer. */
export function murmur2(data: Uint8Array): number {
  const whole = data.length & ~3
  let hash = 0x9747b28c ^ data.length
  for (let at = 0; at < whole; at += 4) {
    const word = Math.imul(data[at] | (data[at + 1] << 8) | (data[at + 2] << 16) | (data[at + 3] << 24), MIX)
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX)
  }
  for (let at = whole; at < data.length; at++) hash ^= data[at] << (8 * (at - whole))
  if (whole < data.length) hash = Math.imul(hash, MIX)
  hash = Math.imul(hash ^ (hash >>> 13), MIX)
  return hash ^ (hash >>> 15)
}

export function partitionOf(partitioner: Partitioner, key: Uint8Array, partitions: number): number {
  return (partitioner === 'java' ? murmur2(key) & 0x7fffffff : crc32(key)) % partitions
}
