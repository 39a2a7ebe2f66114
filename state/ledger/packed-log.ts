import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { BlockReader, BlockWriter, JOINS_PENDING, LEAVES_PENDING } from './block.ts'
import { Entry } from './entry.ts'

/**
 * Compresses part of one key's log to about a tenth of its size in memory. Reading it back from MySQL instead would
 * take a block, nearly all of other keys, for every checkpoint that the key changed in.
 */
export function pack(key: string, entries: readonly Entry[]): Buffer {
  const writer = new BlockWriter()
  for (const entry of entries) writer.add(key, entry, entry.flags)
  // A copy of its own, since the result is a view of a larger buffer.
  return Buffer.from(new Uint8Array(deflateRawSync(writer.finish(), { level: 1, memLevel: 5 })).buffer)
}

export function unpack(key: string, packed: Buffer, blockId: number): Entry[] {
  return logIn(new BlockReader(inflateRawSync(packed)), key, blockId)
}

/** The key's joins and leaves in a block. */
export function logIn(block: BlockReader, key: string, blockId: number): Entry[] {
  return block.entries(key, JOINS_PENDING | LEAVES_PENDING).map(({ id, version, flags, text }) => {
    const entry = new Entry(key, id, version, flags, text)
    entry.block = blockId
    return entry
  })
}
