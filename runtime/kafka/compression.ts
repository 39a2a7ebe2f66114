import { promisify } from 'node:util'
import { constants, gunzipSync, gzip, zstdCompress, zstdDecompressSync } from 'node:zlib'
import { compressionsAlgorithms } from '@platformatic/kafka'
import { messageOf, StopError } from '../../core/errors.ts'
import type { Compression } from '../../core/topic.ts'
import { KIB, MIB } from '../../core/units.ts'
import { BATCH, readInt64 } from '../record-batch.ts'
import { checksum } from './checksum.ts'
import { lz4SizeBound, snappySize } from './inflated-size.ts'

/** What zlib returns for `info: true`, which its types leave out. */
interface ZstdResult {
  readonly buffer: Buffer
  readonly engine: { readonly bytesWritten: number }
}

const CODEC_MASK = 0x07
const CODECS = { none: 0, gzip: 1, snappy: 2, lz4: 3, zstd: 4 } as const
const SMALLEST_WORTH_COMPRESSING = KIB
const MAX_INFLATED_BYTES = 256 * MIB
const TOO_LARGE = `it inflates to more than ${MAX_INFLATED_BYTES / MIB} MiB`

const gzipAsync = promisify(gzip)
const zstdAsync = promisify(zstdCompress)

function withRecords(batch: Buffer, records: Buffer, codec: number): Buffer {
  const result = Buffer.concat([batch.subarray(0, BATCH.records), records])
  result.writeInt32BE(result.length - BATCH.leaderEpoch, BATCH.length)
  result.writeUInt32BE(0, BATCH.crc)
  result.writeInt16BE((batch.readInt16BE(BATCH.attributes) & ~CODEC_MASK) | codec, BATCH.attributes)
  return result
}

export async function compress(batch: Buffer, compression: Compression): Promise<Buffer> {
  if (compression === 'none' || batch.length < SMALLEST_WORTH_COMPRESSING) return batch
  const records = batch.subarray(BATCH.records)
  // Each chunk of output is one trip to the thread pool, and each trip waits its turn on a busy event loop.
  const chunkSize = records.length + KIB
  const packed = await (compression === 'gzip'
    ? gzipAsync(records, { chunkSize })
    : zstdAsync(records, {
        chunkSize,
        pledgedSrcSize: records.length,
        params: { [constants.ZSTD_c_compressionLevel]: 1 },
      }))
  return packed.length < records.length ? withRecords(batch, packed, CODECS[compression]) : batch
}

/** Kafka takes several frames in a row, but Node may stop after the first. */
function inflateZstd(records: Buffer, chunkSize: number): Buffer {
  const frames: Buffer[] = []
  for (let at = 0, room = MAX_INFLATED_BYTES; at < records.length; ) {
    const options = { chunkSize, maxOutputLength: Math.max(room, 1), info: true }
    const { buffer, engine } = zstdDecompressSync(records.subarray(at), options) as unknown as ZstdResult
    if (engine.bytesWritten === 0) throw new RangeError('its zstd data is damaged')
    // A short result is a view of a whole chunk, and would keep it alive.
    frames.push(at === 0 ? buffer : Buffer.from(buffer))
    at += engine.bytesWritten
    room -= buffer.length
    if (room < 0) throw new RangeError(TOO_LARGE)
  }
  return frames.length === 1 ? frames[0] : Buffer.concat(frames)
}

function inflate(records: Buffer, codec: number): Buffer {
  const chunkSize = Math.min(Math.max(records.length * 8, KIB), MIB)
  switch (codec) {
    case CODECS.gzip:
      return gunzipSync(records, { chunkSize, maxOutputLength: MAX_INFLATED_BYTES })
    case CODECS.zstd:
      return inflateZstd(records, chunkSize)
    case CODECS.snappy:
      if (snappySize(records) > MAX_INFLATED_BYTES) throw new RangeError(TOO_LARGE)
      return compressionsAlgorithms.snappy.decompressSync(records)
    case CODECS.lz4:
      if (lz4SizeBound(records) > MAX_INFLATED_BYTES) throw new RangeError(TOO_LARGE)
      return compressionsAlgorithms.lz4.decompressSync(records)
    default:
      throw new RangeError(`it uses compression codec ${codec}, which is unknown`)
  }
}

/** Hops from record to record by their lengths. Node's zstd takes input that is cut short without a word. */
function checkWhole(batch: Buffer): Buffer {
  let at: number = BATCH.records
  let left = batch.readInt32BE(BATCH.count)
  for (; left > 0 && at < batch.length; left--) {
    let zigzag = 0
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = batch[at++]
      zigzag |= (byte & 0x7f) << shift
    }
    at += zigzag >>> 1
  }
  if (left !== 0 || at !== batch.length) throw new RangeError('its records do not add up to its length')
  return batch
}

function unpack(batch: Buffer): Buffer {
  if (batch[BATCH.magic] !== 2) throw new RangeError(`it has message format ${batch[BATCH.magic]}, and only 2 is read`)
  // A batch that has not been through Kafka has no CRC yet.
  const crc = batch.readUInt32BE(BATCH.crc)
  if (crc !== 0 && crc !== checksum(batch)) throw new RangeError('it does not match its checksum')
  const codec = batch.readInt16BE(BATCH.attributes) & CODEC_MASK
  if (codec === CODECS.none) return batch
  return withRecords(batch, inflate(batch.subarray(BATCH.records), codec), CODECS.none)
}

export function decompress(batch: Buffer): Buffer {
  try {
    return checkWhole(unpack(batch))
  } catch (error) {
    const why = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? TOO_LARGE : messageOf(error)
    throw new StopError(
      'UNREADABLE_BATCH',
      `Cannot read the record batch at offset ${readInt64(batch, BATCH.baseOffset)}: ${why}.`,
    )
  }
}
