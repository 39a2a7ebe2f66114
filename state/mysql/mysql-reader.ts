import type {
  Block,
  Deadline,
  Page,
  PageId,
  PendingRow,
  Row,
  RowKey,
  RowRange,
  Run,
  Shard,
  StateReader,
} from '../backend.ts'
import { unpackBlocks } from './block-codec.ts'
import { blocksTableName } from './blocks-table.ts'
import type { Pool } from './pool.ts'
import { forRowKeys } from './row-keys.ts'
import { forList, group, limitTo, literal, STATEMENT_BYTES, STATEMENT_ITEMS } from './sql.ts'
import type { StoreIds } from './store-ids.ts'

type Optional = number | null
type RowColumns = [key: Buffer, subKey: Buffer, value: Buffer, expiresAt: Optional, version: Optional, time: Optional]

const SELECT_ROWS =
  'SELECT row_key, sub_key, value, expires_at, version, event_time FROM millrace_rows FORCE INDEX (PRIMARY)'

/** Indexes are forced because statistics lag behind a table that grows fast, and a scan of a shard is never right. */
export class MysqlReader implements StateReader {
  readonly #pool: Pool
  readonly #ids: StoreIds

  constructor(pool: Pool, ids: StoreIds) {
    this.#pool = pool
    this.#ids = ids
  }

  async readRows(shard: Shard, keys: readonly RowKey[]): Promise<Row[]> {
    const where = this.#ids.where(shard)
    const queries = forRowKeys(keys, (condition) => `${SELECT_ROWS} WHERE ${where} AND ${condition}`)
    return (await this.#pool.select<RowColumns>(...queries)).map(toRow)
  }

  async readRanges(shard: Shard, ranges: readonly RowRange[]): Promise<Row[][]> {
    const where = this.#ids.where(shard)
    const whole = await this.#readSmallKeys(
      where,
      ranges.filter(({ from, after }) => !from && after === undefined),
    )
    const others = ranges.filter((range) => !whole.has(range))
    const queries = others.map(({ key, from = '', after, limit }) => {
      const rest = after === undefined ? `sub_key >= ${literal(from)}` : `sub_key > ${literal(after)}`
      return `${SELECT_ROWS} WHERE ${where} AND row_key = ${literal(key)} AND ${rest} ORDER BY sub_key ${limitTo(limit)}`
    })
    const results = queries.length > 0 ? await this.#pool.run(queries) : []
    for (const [at, range] of others.entries()) whole.set(range, (results[at] as RowColumns[]).map(toRow))
    return ranges.map((range) => whole.get(range) as Row[])
  }

  async scanRows(shard: Shard, after: RowKey | undefined, limit: number): Promise<Row[]> {
    const key = literal(after?.key)
    const rest = after ? `AND (row_key > ${key} OR row_key = ${key} AND sub_key > ${literal(after.subKey)})` : ''
    const query = `${SELECT_ROWS} WHERE ${this.#ids.where(shard)} ${rest} ORDER BY row_key, sub_key ${limitTo(limit)}`
    return (await this.#pool.select<RowColumns>(query)).map(toRow)
  }

  async readDeadlines(shard: Shard, after: Deadline | undefined, limit: number): Promise<Deadline[]> {
    const dueAt = literal(after?.dueAt)
    const rest = after ? `AND (due_at > ${dueAt} OR due_at = ${dueAt} AND row_key > ${literal(after.key)})` : ''
    const rows = await this.#pool.select<[Buffer, number]>(
      `SELECT row_key, due_at FROM millrace_deadlines FORCE INDEX (by_due_time)
      WHERE ${this.#ids.where(shard)} ${rest} ORDER BY due_at, row_key ${limitTo(limit)}`,
    )
    return rows.map(([key, dueAt]) => ({ key: key.toString(), dueAt }))
  }

  async readBlocks(shard: Shard, ids: readonly number[]): Promise<Block[]> {
    const select = this.#selectBlocks(shard)
    const blocks = await this.#blocks(forList(new Set(ids.map(literal)), (list) => `${select} AND id IN (${list})`))
    return blocks.sort((a, b) => a.id - b.id)
  }

  async readBlocksAfter(shard: Shard, after: number, limit: number): Promise<Block[]> {
    const from = literal(Math.max(Math.floor(after), Number.MIN_SAFE_INTEGER))
    return this.#blocks([`${this.#selectBlocks(shard)} AND id > ${from} ORDER BY id ${limitTo(limit)}`])
  }

  async readRuns(shard: Shard): Promise<Run[]> {
    const rows = await this.#pool.select<number[]>(
      `SELECT run, ids, oldest, newest FROM millrace_runs WHERE ${this.#ids.where(shard)} ORDER BY newest, run`,
    )
    return rows.map(([id, count, oldest, newest]) => ({ id, count, oldest, newest }))
  }

  async readPages(shard: Shard, ids: readonly PageId[]): Promise<Page[]> {
    const select = `SELECT run, page, bytes FROM millrace_pages FORCE INDEX (PRIMARY) WHERE ${this.#ids.where(shard)}`
    const queries = [...Map.groupBy(ids, ({ run }) => run)].flatMap(([run, some]) => {
      const pages = new Set(some.map(({ page }) => literal(page)))
      return forList(pages, (list) => `${select} AND run = ${literal(run)} AND page IN (${list})`)
    })
    const rows = await this.#pool.select<[number, number, Buffer]>(...queries)
    return rows.map(([run, page, bytes]) => ({ run, page, bytes }))
  }

  async readPending(shard: Shard, keys: readonly string[]): Promise<PendingRow[]> {
    const select = `SELECT row_key, blocks FROM millrace_pending FORCE INDEX (PRIMARY) WHERE ${this.#ids.where(shard)}`
    const queries = forList(new Set(keys.map(literal)), (list) => `${select} AND row_key IN (${list})`)
    const rows = await this.#pool.select<[Buffer, Buffer]>(...queries)
    return rows.map(([key, blocks]) => ({ key: key.toString(), blocks: JSON.parse(blocks.toString()) }))
  }

  /** One query reads many keys whole, which is far cheaper than a query each. A group with too many rows is left out. */
  async #readSmallKeys(where: string, ranges: readonly RowRange[]): Promise<Map<RowRange, Row[]>> {
    const found = new Map<RowRange, Row[]>()
    const groups = group(ranges, ({ key }) => 6 * key.length, STATEMENT_BYTES, STATEMENT_ITEMS)
    if (ranges.length < 2) return found
    const limits = groups.map((some) => some.reduce((sum, { limit }) => sum + limit, 0))
    const results = await this.#pool.run(
      groups.map((some, at) => {
        const keys = some.map(({ key }) => literal(key)).join()
        return `${SELECT_ROWS} WHERE ${where} AND row_key IN (${keys}) ORDER BY row_key, sub_key ${limitTo(limits[at])}`
      }),
    )
    for (const [at, some] of groups.entries()) {
      const rows = results[at] as RowColumns[]
      if (rows.length >= limits[at]) continue
      const byKey = Map.groupBy(rows.map(toRow), ({ key }) => key)
      for (const range of some) found.set(range, byKey.get(range.key)?.slice(0, range.limit) ?? [])
    }
    return found
  }

  #selectBlocks({ name, partition }: Shard): string {
    const table = blocksTableName(this.#ids.of(name))
    return `SELECT id, plain_size, bytes FROM ${table} FORCE INDEX (PRIMARY) WHERE part = ${literal(partition)}`
  }

  async #blocks(queries: string[]): Promise<Block[]> {
    const rows = await this.#pool.select<[number, number | null, Buffer]>(...queries)
    return unpackBlocks(rows.map(([id, plainSize, bytes]) => ({ id, plainSize, bytes })))
  }
}

function toRow([key, subKey, value, expiresAt, version, timestamp]: RowColumns): Row {
  return {
    key: key.toString(),
    subKey: subKey.toString(),
    value: value.toString(),
    expiresAt: expiresAt ?? Number.POSITIVE_INFINITY,
    version: version ?? undefined,
    timestamp: timestamp ?? undefined,
  }
}
