const { zstdCompressSync } = require('node:zlib')
const { CompressionCodecs, CompressionTypes, Kafka } = require('kafkajs')
const lz4 = require('lz4js')

CompressionCodecs[CompressionTypes.Snappy] = require('kafkajs-snappy')
CompressionCodecs[CompressionTypes.LZ4] = () => ({ compress: ({ buffer }) => lz4Frame(buffer) })
CompressionCodecs[CompressionTypes.ZSTD] = () => ({ compress: ({ buffer }) => zstdCompressSync(buffer) })

/** Kafka takes only independent blocks, which lz4js makes here without saying so in the frame's header. */
function lz4Frame(buffer) {
  const frame = Buffer.from(lz4.compress(buffer))
  frame[4] |= 0x20
  frame[6] = (require('lz4js/xxh32').hash(0, frame, 4, 2) >> 8) & 0xff
  return frame
}

async function main() {
  const producer = new Kafka({ brokers: [process.argv[2]] }).producer()
  await producer.connect()
  const messages = Array.from({ length: 20 }, (_, n) => ({
    partition: 0,
    timestamp: String(1_700_000_000_000 + ((n * 7 + 5) % 20)),
    key: n % 3 === 0 ? null : `key-${n}`,
    value: `${n} Hà Nội `.repeat(300),
    headers: { via: ['a', 'b'], empty: '' },
  }))
  for (const [at, codec] of ['gzip', 'snappy', 'lz4', 'zstd'].entries())
    await producer.send({ topic: `kafkajs-${codec}`, compression: at + 1, messages })
  await producer.disconnect()
}

void main()
