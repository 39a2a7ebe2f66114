import { breatheIfDue } from '../../core/event-loop.ts'
import type { Block, Deadline, LedgerWrites, Row, RowKey, Shard, TaskCheckpoint, Writes } from '../backend.ts'
import { packBlocks } from './block-codec.ts'
import { blocksTableName } from './blocks-table.ts'
import { insertBlobs, type Statement } from './round-trips.ts'
import { forRowKeys } from './row-keys.ts'
import { deleteByKey, forList, insert, literal, tuple, type Value } from './sql.ts'
import type { StoreIds } from './store-ids.ts'

/** From this length on, a value is cheaper to bind than to write as hex. */
const LARGE_VALUE = 1024

interface PlacedBlock extends Block {
  readonly storeId: number
  readonly partition: number
}

/** The statements that store the checkpoints' state. All tasks and stores share each table's inserts. */
export async function encodeState(ids: StoreIds, checkpoints: readonly TaskCheckpoint[]): Promise<Statement[]> {
  const writes = new StateWrites(ids)
  for (const { claim, state } of checkpoints) {
    await breatheIfDue()
    const { partition } = claim
    for (const [name, rows] of state.rows) writes.addRows({ name, partition }, rows)
    for (const [name, deadlines] of state.deadlines) writes.addDeadlines({ name, partition }, deadlines)
    for (const [name, ledger] of state.ledgers) writes.addLedger({ name, partition }, ledger)
  }
  return writes.statements()
}

class StateWrites {
  readonly #ids: StoreIds
  readonly #rows: string[] = []
  readonly #largeRows: Value[][] = []
  readonly #deadlines: string[] = []
  readonly #blocks: PlacedBlock[] = []
  readonly #runs: string[] = []
  readonly #pages: Value[][] = []
  readonly #pending: string[] = []
  readonly #ledgersWithPending = new Set<number>()
  readonly #removals: string[] = []

  constructor(ids: StoreIds) {
    this.#ids = ids
  }

  addRows(shard: Shard, { put, remove }: Writes<Row, RowKey>): void {
    const storeId = this.#ids.of(shard.name)
    for (const { key, subKey, value, expiresAt, version, timestamp } of put) {
      const expiry = expiresAt === Number.POSITIVE_INFINITY ? null : expiresAt
      const row = [storeId, shard.partition, key, subKey, value, expiry, version ?? null, timestamp ?? null]
      if (value.length < LARGE_VALUE) this.#rows.push(tuple(...row))
      else this.#largeRows.push(row)
    }
    const where = this.#ids.where(shard)
    this.#removals.push(...forRowKeys(remove, (keys) => deleteByKey('millrace_rows', `${where} AND ${keys}`)))
  }

  addDeadlines(shard: Shard, { put, remove }: Writes<Deadline, string>): void {
    const storeId = this.#ids.of(shard.name)
    for (const { key, dueAt } of put) this.#deadlines.push(tuple(storeId, shard.partition, key, dueAt))
    this.#remove('millrace_deadlines', shard, 'row_key', remove)
  }

  addLedger(shard: Shard, { blocks, runs, pages, pending }: LedgerWrites): void {
    const storeId = this.#ids.of(shard.name)
    const { partition } = shard
    for (const { id, bytes } of blocks) this.#blocks.push({ storeId, partition, id, bytes })
    for (const { id, count, oldest, newest } of runs.put) {
      this.#runs.push(tuple(storeId, partition, id, count, oldest, newest))
    }
    for (const { run, page, bytes } of pages) this.#pages.push([storeId, partition, run, page, bytes])
    for (const { key, blocks: listed } of pending.put) {
      this.#pending.push(tuple(storeId, partition, key, listed[0], JSON.stringify(listed)))
    }
    if (pending.put.length > 0) this.#ledgersWithPending.add(storeId)
    this.#remove('millrace_runs', shard, 'run', runs.remove)
    this.#remove('millrace_pages', shard, 'run', runs.remove)
    this.#remove('millrace_pending', shard, 'row_key', pending.remove)
  }

  async statements(): Promise<Statement[]> {
    const shard = 'store_id, part'
    const contents = ['value', 'expires_at', 'version', 'event_time']
    const rowColumns = `${shard}, row_key, sub_key, ${contents.join(', ')}`
    // Roughly in the order of their keys, so that neighbours find their page in the processor's cache.
    for (const tuples of [this.#rows, this.#deadlines, this.#pending]) tuples.sort()
    return [
      ...(await this.#blockStatements()),
      ...insertBlobs('millrace_pages', `${shard}, run, page, bytes`, this.#pages, ['bytes']),
      ...insert('millrace_rows', rowColumns, this.#rows, contents),
      ...insertBlobs('millrace_rows', rowColumns, this.#largeRows, contents),
      ...insert('millrace_deadlines', `${shard}, row_key, due_at`, this.#deadlines, ['due_at']),
      ...insert('millrace_runs', `${shard}, run, ids, oldest, newest`, this.#runs, ['ids', 'oldest', 'newest']),
      ...insert('millrace_pending', `${shard}, row_key, oldest, blocks`, this.#pending, ['oldest', 'blocks']),
      ...this.#removals,
    ]
  }

  /** A ledger with pending rows has its table touched even without new blocks, which keeps the pruner out. */
  async #blockStatements(): Promise<Statement[]> {
    const byLedger = Map.groupBy(await packBlocks(this.#blocks), ({ storeId }) => storeId)
    return [...new Set([...byLedger.keys(), ...this.#ledgersWithPending])].flatMap((storeId) => {
      const table = blocksTableName(storeId)
      const rows = byLedger.get(storeId)?.map((block) => [block.partition, block.id, block.plainSize, block.bytes])
      return rows ? insertBlobs(table, 'part, id, plain_size, bytes', rows) : [`SELECT id FROM ${table} LIMIT 0`]
    })
  }

  #remove(table: string, shard: Shard, column: string, values: readonly (string | number)[]): void {
    const where = this.#ids.where(shard)
    const statement = (list: string): string => deleteByKey(table, `${where} AND ${column} IN (${list})`)
    this.#removals.push(...forList(values.map(literal), statement))
  }
}
