import { crc32 } from 'node:zlib'
import { type Bytes, toBuffer } from './bytes.ts'
import { MAX_KEY_BYTES } from './limits.ts'

/** `java` is murmur2, as in the Java client and KafkaJS. `librdkafka` is CRC32, as in its default setting. */
export const PARTITIONERS = ['java', 'librdkafka'] as const
export type Partitioner = (typeof PARTITIONERS)[number]

const MIX = 0x5bd1e995

/** Kafka's variant, as a signed 32-bit integer. */
export function murmur2(data: Uint8Array, length = data.length): number {
  const whole = length & ~3
  let hash = 0x9747b28c ^ length
  for (let at = 0; at < whole; at += 4) {
    const word = Math.imul(data[at] | (data[at + 1] << 8) | (data[at + 2] << 16) | (data[at + 3] << 24), MIX)
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX)
  }
  for (let at = whole; at < length; at++) hash ^= data[at] << (8 * (at - whole))
  if (whole < length) hash = Math.imul(hash, MIX)
  hash = Math.imul(hash ^ (hash >>> 13), MIX)
  return hash ^ (hash >>> 15)
}

/** Spares a text key a buffer of its own, which would cost more than its hash. */
const scratch = Buffer.alloc(3 * MAX_KEY_BYTES)

function javaHash(key: Bytes): number {
  return typeof key === 'string' && key.length <= MAX_KEY_BYTES
    ? murmur2(scratch, scratch.write(key))
    : murmur2(toBuffer(key))
}

export function partitionOf(partitioner: Partitioner, key: Bytes, partitions: number): number {
  return (partitioner === 'java' ? javaHash(key) & 0x7fffffff : crc32(key)) % partitions
}
