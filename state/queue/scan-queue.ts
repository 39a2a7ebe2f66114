import type { Row, RowKey, Shard, StateReader } from '../backend.ts'
import { pagesOf } from '../pages.ts'
import { recordsName } from '../stores.ts'
import { Chunk, type QueuedRecord } from './chunk.ts'

const PAGE = 16

export interface ScannedChunk {
  /** Of both its rows. */
  readonly row: RowKey
  readonly records: readonly QueuedRecord[]
}

/** The records that wait in a shard, oldest first. */
export async function* scanQueue(reader: StateReader, shard: Shard): AsyncGenerator<ScannedChunk> {
  const read = async (last: Row | undefined, limit: number): Promise<Row[]> =>
    (await reader.readRanges(shard, [{ key: '', after: last?.subKey, limit }]))[0]
  for await (const page of pagesOf(PAGE, read)) {
    const texts = await reader.readRows({ ...shard, name: recordsName(shard.name) }, page)
    for (const row of page) {
      const chunk = Chunk.ofTickets(row)
      if (chunk.fill(texts.find(({ subKey }) => subKey === row.subKey)?.value ?? '')) {
        yield { row, records: chunk.live.map(({ record }) => record as QueuedRecord) }
      }
    }
  }
}
