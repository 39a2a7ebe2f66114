import { expect, test } from 'vitest'
import { murmur2, partitionOf } from '../../core/partitioner.ts'

const PARTITIONS = 1009

// Computed with `Utils.murmur2` and `BuiltInPartitioner.partitionForKey` of Kafka's Java client 4.4.0, and with
// `rd_kafka_msg_partitioner_consistent` of librdkafka 2.16.0.
test.each([
  ['', 275646681, 998, 0],
  ['m', 1063097864, 329, 231],
  ['mi', -2015759122, 585, 187],
  ['mil', -485138950, 45, 900],
  ['mill', 966104072, 698, 571],
  ['millr', 461912692, 564, 122],
  ['WH-42', 70078364, 287, 263],
  ['warehouse-1017', 1171855658, 31, 294],
  ['Hà Nội', 336198003, 212, 786],
  ['é', 186971271, 544, 597],
  ['倉庫', 2075334866, 459, 847],
  ['📦倉', -246086975, 749, 660],
])('the key %j is placed as other clients place it', (text, hash, java, librdkafka) => {
  const key = Buffer.from(text)
  expect(murmur2(key)).toBe(hash)
  expect(partitionOf('java', key, PARTITIONS)).toBe(java)
  expect(partitionOf('librdkafka', key, PARTITIONS)).toBe(librdkafka)
})
