import { z } from 'zod'
import { toKey } from '../../core/key.ts'
import { checkOptions } from '../../core/options.ts'
import { timeOption } from '../../core/time.ts'
import { END_OF_TIME, type Timeline } from '../../processors/timeline.ts'
import { type Windowed, windowOf, windowRows } from '../../processors/window/window-rows.ts'
import type { Row, Shard } from '../../state/backend.ts'
import { pagesOf } from '../../state/pages.ts'
import type { WindowStore } from '../../state/stores.ts'
import type { AdminHost } from './admin-host.ts'
import type { TimeRange } from './reconciliation.ts'
import { liveItems, PAGE, type StoredItem, scanStore, shardsOf, storeOf, upgradedValue } from './state-queries.ts'

/** The windows that start from `from` to `to`, both included. */
export interface WindowQuery extends TimeRange {
  /** With none, the whole store is read. */
  readonly key?: string | number
}

export interface FoundWindow<V> extends Windowed<V> {
  readonly key: string
  readonly closed: boolean
}

const windowQuery = z.strictObject({
  key: z.union([z.string(), z.int()]).optional(),
  from: timeOption.default(0),
  to: timeOption.default(END_OF_TIME),
})

/** A key's windows do not nest, so those that end later also start later. */
async function* readFrom(
  host: AdminHost,
  shard: Shard,
  key: string,
  timeline: Timeline<unknown>,
  { from, to }: { readonly from: number; readonly to: number },
): AsyncGenerator<StoredItem[]> {
  const read = async (last: Row | undefined, limit: number): Promise<Row[]> => {
    const range = { key, from: timeline.span(from, to).from, after: last?.subKey, limit }
    const [rows] = await host.backend.readRanges(shard, [range])
    return rows.filter((row) => timeline.holds(row) && windowOf(timeline, row).start <= to)
  }
  for await (const rows of pagesOf(PAGE, read)) yield liveItems(host, shard, rows)
}

export async function* readWindows<V>(
  host: AdminHost,
  store: WindowStore<V>,
  query: WindowQuery,
): AsyncGenerator<FoundWindow<V>> {
  const { key: given, from, to } = checkOptions('windows()', windowQuery, query)
  const key = given === undefined ? undefined : toKey(given)
  const info = storeOf(host, 'map', store.name)
  const { open, closed } = windowRows<unknown>(store)
  const shards = await shardsOf(host, info, key)
  const parts =
    key === undefined
      ? [scanStore(host, info)]
      : shards.flatMap((shard) => [closed, open].map((timeline) => readFrom(host, shard, key, timeline, { from, to })))
  for (const pages of parts) {
    for await (const page of pages) {
      for (const item of page) {
        const row = { subKey: item.id ?? '' }
        const window = windowOf(closed.holds(row) ? closed : open, row)
        if (window.start < from || window.start > to) continue
        yield { key: item.key as string, ...window, value: upgradedValue<V>(store, item), closed: closed.holds(row) }
      }
    }
  }
}
