import { mergeSorted } from '../../../core/merge-sorted.ts'
import { MIB } from '../../../core/units.ts'
import { BLOCK_IDS_PER_MS } from '../../../state/backend.ts'
import { Journal } from '../../../state/journal.ts'
import { BlockReader } from '../../../state/ledger/block.ts'
import { entriesIn, IN_PENDING_LOG, INDEXED, LEAVES_PENDING } from '../../../state/ledger/entry.ts'
import { LedgerCache } from '../../../state/ledger/ledger-cache.ts'
import { type ScannedBlock, scanBlocks } from '../../../state/ledger/scan-blocks.ts'
import type { StoreInfo } from '../stores.ts'
import type { Move } from './move.ts'

const CACHE_BYTES = 256 * MIB
const BLOCKS_PER_SOURCE = 8
/** An entry takes the time of the last block in its checkpoint, so it may outlive its retention by this share. */
const LONGEST_SPAN = 1 / 1000

/** Writes every entry again, in order of time, so that retentions and the order of pending lists stand. */
export async function copyLedger(move: Move, { name, retentionMs }: StoreInfo, copy: string): Promise<void> {
  const { host, held, tasks } = move
  const { backend: reader, hasher } = host
  const shards = tasks.map(({ claim: { partition } }) => ({ name, partition }))
  const ledgers = await Promise.all(
    shards.map((shard) =>
      LedgerCache.open({ reader, shard: { ...shard, name: copy }, journal: new Journal() }, retentionMs, hasher, 0),
    ),
  )
  let [since, time, count, full] = [Infinity, 0, 0, false]
  const commit = async (): Promise<void> => {
    for (const [at, ledger] of ledgers.entries()) {
      await ledger.tidy()
      ledger.cut(tasks[at].state, time)
    }
    await held.commit(tasks)
    for (const ledger of ledgers) {
      ledger.acknowledge()
      const excess = ledger.bytes - CACHE_BYTES / ledgers.length
      if (excess > 0) ledger.shrink(excess, true)
    }
    since = Infinity
    host.onProgress?.(`${name}: ${count} entries copied`)
  }
  for await (const block of mergeSorted(
    shards.map((shard) => scanBlocks(reader, shard, BLOCKS_PER_SOURCE)),
    ({ id }) => id,
  )) {
    const blockTime = Math.floor(block.id / BLOCK_IDS_PER_MS)
    if (full || blockTime - since > retentionMs * LONGEST_SPAN) await commit()
    time = blockTime
    since = Math.min(since, time)
    count += await copyBlock(move, block, ledgers)
    full = held.grown(block.bytes.length)
  }
  await commit()
}

/** Returns the number of entries. Those of a list that has since settled must not join the new one. */
async function copyBlock(
  { host, ownerOf }: Move,
  { id, bytes, shard, codec }: ScannedBlock,
  ledgers: readonly LedgerCache[],
): Promise<number> {
  const block = new BlockReader(bytes)
  const ledgerOf = (key: string): LedgerCache => ledgers[ownerOf(key).claim.partition]
  const rows = await host.backend.readPending(shard, [...block.keys()])
  const listed = new Set(rows.filter(({ blocks }) => blocks.includes(id)).map(({ key }) => key))
  for (const key of listed) ledgerOf(key).pending.want(key)
  await Promise.all(ledgers.map((ledger) => ledger.load()))
  let count = 0
  for (const key of block.keys()) {
    const ledger = ledgerOf(key)
    const pending = listed.has(key)
    for (const entry of entriesIn(block.section(key), pending ? INDEXED | IN_PENDING_LOG : INDEXED)) {
      ledger.adopt(
        key,
        pending ? entry.flags : INDEXED,
        entry,
        entry.flags & LEAVES_PENDING ? undefined : codec.unpack(entry),
      )
      count++
    }
  }
  return count
}
