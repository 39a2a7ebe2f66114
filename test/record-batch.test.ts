import { createRecordsBatch, Reader, readRecordsBatch } from '@platformatic/kafka'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { type Bytes, toBuffer } from '../core/bytes.ts'
import { BATCH, endOffset, type OutgoingRecord, readInt64, sizeAlone, writeInt64 } from '../runtime/record-batch.ts'
import { batchOf, recordsOf, TIMESTAMP } from './support/transport-probes.ts'

const RUNS = { seed: 20_240_607, numRuns: 150 }

/** The lengths lie on both sides of where a varint takes one more byte. */
const bytes = fc.oneof(
  fc.uint8Array({ maxLength: 80 }),
  fc.string({ unit: 'grapheme' }),
  fc.constantFrom(63, 64, 8191, 8192).map((length) => Buffer.alloc(length, 7)),
)
const record: fc.Arbitrary<OutgoingRecord> = fc.record({
  key: fc.option(bytes),
  value: fc.option(bytes),
  timestamp: fc.oneof(fc.nat(200), fc.maxSafeNat()),
  headers: fc.array(fc.tuple(fc.oneof(fc.constant('trace'), fc.string({ unit: 'grapheme' })), fc.option(bytes)), {
    maxLength: 3,
  }),
})
const records = fc.array(record, { minLength: 1, maxLength: 80 })

function orNull(content: Bytes | null): Buffer | null {
  return content === null ? null : toBuffer(content)
}

function asRead({ key, value, timestamp, headers }: OutgoingRecord, offset: number): object {
  const pairs = headers.map(([name, content]) => [name, orNull(content)])
  return { offset, timestamp, key: orNull(key), value: orNull(value), headers: pairs }
}

function writtenByClient(given: readonly OutgoingRecord[]): Buffer {
  const messages = given.map(({ key, value, timestamp, headers }) => ({
    topic: 'any',
    key: orNull(key)!,
    value: orNull(value)!,
    timestamp: BigInt(timestamp),
    headers: new Map(headers.map(([name, content]) => [Buffer.from(name), orNull(content)!])),
  }))
  return createRecordsBatch(messages).buffer
}

test('the client reads what the writer wrote', async () => {
  const property = fc.property(records, (given) => {
    const written = batchOf(...given)
    const batch = readRecordsBatch(Reader.from(written))
    const read = batch.records.map(({ key, value, headers, offsetDelta, timestampDelta }) => ({
      offset: offsetDelta,
      timestamp: Number(batch.firstTimestamp + timestampDelta),
      key,
      value,
      headers: headers.map(([name, content]) => [String(name), content]),
    }))
    expect(read).toEqual(given.map(asRead))
    expect(batch).toMatchObject({
      magic: 2,
      length: written.length - BATCH.leaderEpoch,
      lastOffsetDelta: given.length - 1,
      maxTimestamp: BigInt(Math.max(...given.map(({ timestamp }) => timestamp))),
    })
  })
  await fc.assert(property, RUNS)
})

test('the reader reads what the client wrote, at any base offset', async () => {
  const property = fc.property(records, fc.integer({ min: 0, max: 2 ** 52 }), (drawn, base) => {
    // The client writes a timestamp delta wrongly from 2^31 on.
    const given = drawn.map((each) => ({ ...each, timestamp: TIMESTAMP + (each.timestamp % 2 ** 31) }))
    const batch = writtenByClient(given)
    batch.writeBigInt64BE(BigInt(base), BATCH.baseOffset)
    expect(recordsOf(batch)).toEqual(given.map((each, index) => asRead(each, base + index)))
    expect(endOffset(batch)).toBe(base + given.length)
  })
  await fc.assert(property, RUNS)
})

test('the reader reads what the writer wrote, however far apart the timestamps', async () => {
  const property = fc.property(records, (given) => {
    expect(recordsOf(batchOf(...given))).toEqual(given.map(asRead))
  })
  await fc.assert(property, RUNS)
})

test('sizeAlone is never less than the batch of that record', async () => {
  const property = fc.property(record, (given) => {
    expect(sizeAlone(given)).toBeGreaterThanOrEqual(batchOf(given).length)
  })
  await fc.assert(property, RUNS)
})

test('64-bit fields are exact for every safe integer', async () => {
  const property = fc.property(fc.maxSafeInteger(), (value) => {
    const buffer = Buffer.alloc(8)
    writeInt64(buffer, value, 0)
    expect([buffer.readBigInt64BE(), readInt64(buffer, 0)]).toEqual([BigInt(value), value])
  })
  await fc.assert(property, RUNS)
})

test("every record of a batch that the broker stamped has the broker's time", () => {
  const batch = batchOf({ timestamp: 1 }, { timestamp: 2 })
  batch.writeInt16BE(0x08, BATCH.attributes)
  writeInt64(batch, 500, BATCH.maxTimestamp)
  expect(recordsOf(batch).map(({ timestamp }) => timestamp)).toEqual([500, 500])
})
