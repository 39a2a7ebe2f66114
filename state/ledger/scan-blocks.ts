import type { Block, Shard, StateReader } from '../backend.ts'
import { pagesOf } from '../pages.ts'
import { SHAPES } from './ledger-cache.ts'
import { ValueCodec } from './value-codec.ts'

export interface ScannedBlock extends Block {
  readonly shard: Shard
  readonly codec: ValueCodec
}

/** A shard's blocks in order, each with what can read its values. */
export async function* scanBlocks(reader: StateReader, shard: Shard, pageSize = 64): AsyncGenerator<ScannedBlock> {
  for await (const page of pagesOf<Block>(pageSize, (last, size) =>
    reader.readBlocksAfter(shard, last?.id ?? 0, size),
  )) {
    // Read after the blocks, so that they cover them even while the owner goes on writing.
    const [shapes] = await reader.readPages(shard, [SHAPES])
    const codec = new ValueCodec(shapes?.bytes)
    for (const block of page) yield { ...block, shard, codec }
  }
}
