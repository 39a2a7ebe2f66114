import { promisify } from 'node:util'
import { constants, zstdCompress, zstdDecompress } from 'node:zlib'
import { KIB } from '../../core/units.ts'
import type { Block } from '../backend.ts'

const compress = promisify(zstdCompress)
const decompress = promisify(zstdDecompress)

const PLAIN_BELOW_BYTES = KIB
/** Each call holds a zstd context, so memory bounds this. Each round costs turns of a busy event loop, so it is large. */
const BLOCKS_AT_ONCE = 64

export interface StoredBlock extends Block {
  /** Null where `bytes` are not compressed. */
  readonly plainSize: number | null
}

export function packBlocks<B extends Block>(blocks: readonly B[]): Promise<(B & StoredBlock)[]> {
  return inRounds(blocks, async (block) => {
    const plainSize = block.bytes.length
    if (plainSize < PLAIN_BELOW_BYTES) return { ...block, plainSize: null }
    const params = { [constants.ZSTD_c_compressionLevel]: 1 }
    const options = { params, pledgedSrcSize: plainSize, chunkSize: plainSize >> 1 }
    return { ...block, plainSize, bytes: await compress(block.bytes, options) }
  })
}

export function unpackBlocks(blocks: readonly StoredBlock[]): Promise<Block[]> {
  return inRounds(blocks, async ({ id, plainSize, bytes }) => ({
    id,
    // With room to spare, one trip to the thread pool does it.
    bytes: plainSize === null ? bytes : await decompress(bytes, { chunkSize: plainSize + 1 }),
  }))
}

async function inRounds<From, To>(items: readonly From[], map: (item: From) => Promise<To>): Promise<To[]> {
  const results: To[] = []
  for (let at = 0; at < items.length; at += BLOCKS_AT_ONCE) {
    results.push(...(await Promise.all(items.slice(at, at + BLOCKS_AT_ONCE).map(map))))
  }
  return results
}
