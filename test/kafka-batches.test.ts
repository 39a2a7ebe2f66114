import { gzipSync, zstdCompressSync } from 'node:zlib'
import { compressionsAlgorithms, createRecordsBatch, Reader, readRecordsBatch } from '@platformatic/kafka'
import { describe, expect, test } from 'vitest'
import { MIB } from '../core/units.ts'
import { committedBatches } from '../runtime/kafka/committed-batches.ts'
import { compress, decompress } from '../runtime/kafka/compression.ts'
import { BATCH, writeInt64 } from '../runtime/record-batch.ts'
import { batchOf, recordsOf } from './support/transport-probes.ts'

const values = Array.from({ length: 3000 }, (_, index) => `order ${index} of the same customer`)

function valuesOf(batch: Buffer): string[] {
  return recordsOf(decompress(batch)).map(({ value }) => String(value))
}

function writtenByClient(compression: keyof typeof compressionsAlgorithms): Buffer {
  const messages = values.map((value) => ({ topic: 'any', value: Buffer.from(value) }))
  return createRecordsBatch(messages, { compression }).buffer
}

function withPayload(codec: number, payload: Buffer): Buffer {
  const batch = Buffer.concat([batchOf('a').subarray(0, BATCH.records), payload])
  batch.writeInt16BE(codec, BATCH.attributes)
  return batch
}

function unreadable(reason: string): unknown {
  return expect.objectContaining({ code: 'UNREADABLE_BATCH', message: expect.stringContaining(reason) })
}

describe('compression', () => {
  test.each(['zstd', 'gzip'] as const)('the client reads our %s, and the input is left alone', async (compression) => {
    const plain = batchOf(...values)
    const packed = await compress(plain, compression)
    expect(packed.length).toBeLessThan(plain.length / 3)
    expect(readRecordsBatch(Reader.from(packed)).records.map(({ value }) => String(value))).toEqual(values)
    expect(decompress(packed).equals(batchOf(...values))).toBe(true)
    expect(plain.equals(batchOf(...values))).toBe(true)
  })

  test('a batch under a kibibyte stays plain', async () => {
    const small = batchOf('a'.repeat(900))
    expect(await compress(small, 'zstd')).toBe(small)
  })

  test.each(['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const)("we read the client's %s", (compression) => {
    expect(valuesOf(writtenByClient(compression))).toEqual(values)
  })

  test('zstd in several frames is read to its end', () => {
    const plain = batchOf(...values)
    const frames = [plain.subarray(BATCH.records, 5000), plain.subarray(5000)].map((part) => zstdCompressSync(part))
    const batch = Buffer.concat([plain.subarray(0, BATCH.records), ...frames])
    batch.writeInt16BE(4, BATCH.attributes)
    expect(valuesOf(batch)).toEqual(values)
  })

  test('a batch that does not match its checksum is refused', () => {
    const batch = writtenByClient('none')
    batch[batch.length - 5] ^= 1
    expect(() => decompress(batch)).toThrow(unreadable('checksum'))
  })

  test('an unknown codec and an old message format are refused', () => {
    expect(() => decompress(withPayload(5, Buffer.alloc(9)))).toThrow(unreadable('codec 5'))
    expect(() => decompress(batchOf('a').fill(1, BATCH.magic, BATCH.crc))).toThrow(unreadable('message format 1'))
  })

  test.each(['gzip', 'snappy', 'lz4', 'zstd'] as const)('damaged %s is refused, and spoils no later batch', (name) => {
    const whole = writtenByClient(name)
    const cut = Buffer.from(whole.subarray(0, whole.length >> 1)).fill(0, BATCH.crc, BATCH.attributes)
    const garbage = withPayload(compressionsAlgorithms[name].bitmask, Buffer.alloc(40, 0x55))
    for (const batch of [cut, garbage]) expect(() => decompress(batch)).toThrow(unreadable('offset 0'))
    expect(valuesOf(whole)).toEqual(values)
  })

  test('records that run past the end of their batch are refused', () => {
    const batch = batchOf('a', 'b')
    batch.writeInt32BE(2 ** 30, BATCH.count)
    expect(() => decompress(batch)).toThrow(unreadable('records'))
  })

  test.each([
    ['gzip', 1, () => Buffer.concat(Array(257).fill(gzipSync(Buffer.alloc(MIB))))],
    ['snappy', 2, () => Buffer.from([0xff, 0xff, 0xff, 0xff, 0x07, 0])],
    ['lz4', 3, () => compressionsAlgorithms.lz4.compressSync(Buffer.alloc(257 * MIB))],
    ['zstd', 4, () => zstdCompressSync(Buffer.alloc(257 * MIB))],
  ])('%s that inflates past the limit is refused', (_, codec, payload) => {
    expect(() => decompress(withPayload(codec, payload()))).toThrow(unreadable('more than 256 MiB'))
  })
})

describe('fetched bytes', () => {
  function placed(batch: Buffer, offset: number, producerId: number, attributes: number): Buffer {
    writeInt64(batch, offset, BATCH.baseOffset)
    writeInt64(batch, producerId, BATCH.producerId)
    batch.writeInt16BE(attributes, BATCH.attributes)
    return batch
  }
  const data = (offset: number, producerId: number): Buffer => placed(batchOf(`at ${offset}`), offset, producerId, 0x10)
  const marker = (offset: number, producerId: number, committed: boolean): Buffer =>
    placed(batchOf({ key: Buffer.from([0, 0, 0, Number(committed)]) }), offset, producerId, 0x30)

  test("only the aborted span of a producer's batches is dropped", () => {
    const log = [data(0, 7), marker(1, 7, true), data(2, 7), data(3, 8), data(4, 7), marker(5, 7, false), data(6, 7)]
    const { batches, nextOffset } = committedBatches(Buffer.concat(log), [{ producerId: 7, firstOffset: 2 }], 0)
    expect([batches.flatMap(valuesOf), nextOffset]).toEqual([['at 0', 'at 3', 'at 6'], 7])
  })

  test('a last batch that is cut short at any byte is left for the next fetch', () => {
    const [whole, next] = [data(0, 7), data(1, 7)]
    for (let length = 0; length < next.length; length++) {
      const fetched = committedBatches(Buffer.concat([whole, next.subarray(0, length)]), [], 0)
      expect(fetched).toEqual({ batches: [whole], nextOffset: 1 })
    }
  })

  test('a batch that compaction emptied is passed over', () => {
    const emptied = placed(batchOf('a', 'b', 'c'), 10, 7, 0)
    emptied.writeInt32BE(0, BATCH.count)
    expect(committedBatches(emptied, [], 4)).toEqual({ batches: [], nextOffset: 13 })
  })
})
