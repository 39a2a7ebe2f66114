// The client's snappy and lz4 take no limit, so the size is read from the framing before they run.

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16

const LZ4_MAGIC = 0x184d2204
const LZ4_FLAGS = { dictionary: 0x01, contentSize: 0x08, blockChecksums: 0x10 }
const LZ4_STORED_BLOCK = 2 ** 31
const LZ4_BEST_RATIO = 255

/** A snappy block begins with its inflated size, as a varint. */
function snappyBlockSize(data: Buffer, start: number): number {
  let size = 0
  for (let index = 0; index < 5; index++) {
    const byte = data.readUInt8(start + index)
    size += (byte & 0x7f) * 128 ** index
    if (byte < 0x80) return size
  }
  throw new RangeError('its snappy data is damaged')
}

/** Of one raw block, or of blocks in the framing that Java writes. */
export function snappySize(data: Buffer): number {
  if (!data.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return snappyBlockSize(data, 0)
  let size = 0
  for (let at = XERIAL_HEADER_BYTES; at < data.length; at += 4 + data.readUInt32BE(at)) {
    size += snappyBlockSize(data, at + 4)
  }
  return size
}

/** An lz4 frame need not state its size, but it does state the most that one block holds. */
export function lz4SizeBound(data: Buffer): number {
  if (data.readUInt32LE(0) !== LZ4_MAGIC) throw new RangeError('its lz4 data is damaged')
  const flags = data[4]
  const blockLimit = 2 ** (8 + 2 * ((data[5] >> 4) & 7))
  let at = 7 + (flags & LZ4_FLAGS.contentSize ? 8 : 0) + (flags & LZ4_FLAGS.dictionary ? 4 : 0)
  let size = 0
  for (let word = data.readUInt32LE(at); word !== 0; word = data.readUInt32LE(at)) {
    const length = word % LZ4_STORED_BLOCK
    size += word >= LZ4_STORED_BLOCK ? length : Math.min(blockLimit, length * LZ4_BEST_RATIO)
    at += 4 + length + (flags & LZ4_FLAGS.blockChecksums ? 4 : 0)
  }
  return size
}
