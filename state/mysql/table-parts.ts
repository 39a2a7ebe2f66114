import type { SqlTable } from '../../core/sql-table.ts'
import { DAY_MS } from '../../core/units.ts'
import type { Catalog, TablePart } from '../backend.ts'
import { BlocksTable, partitionName, withoutPending } from './blocks-table.ts'
import type { Connection } from './connection.ts'
import type { StoreIds } from './store-ids.ts'
import { type DatedPartition, TablePartitions } from './tables/table-partitions.ts'
import { describing } from './tables/table-sql.ts'

/** The app's ledgers, its SQL tables, and the tables that all apps of the database share. */
export async function readParts(
  connection: Connection,
  ids: StoreIds,
  catalog: Catalog,
  now: number,
): Promise<TablePart[]> {
  await connection.run(['SET SESSION information_schema_stats_expiry = 0'])
  const parts: TablePart[] = []
  for (const { name: store, id } of (await ids.list(connection)).filter(({ isLedger }) => isLedger)) {
    const blocks = new BlocksTable(connection, id)
    const { retentionMs = Infinity } = catalog.ledgers.find(({ name }) => name === store) ?? {}
    const ends = (await blocks.readEnds()) ?? []
    const free = await withoutPending(connection, id, ends)
    const dated = ends.map((day) => ({
      name: partitionName(day),
      end: day * DAY_MS,
      expired: day * DAY_MS <= now - retentionMs && free.includes(day),
    }))
    const sized = await sizesOf(connection, { database: undefined, name: blocks.name }, dated)
    parts.push(...sized.map((part) => ({ ...part, store })))
  }
  for (const table of catalog.tables) {
    const dated = table.partitions ? (await TablePartitions.read(connection, table)).list(now) : []
    parts.push(...(await sizesOf(connection, table, dated)))
  }
  const shared = (await connection.select("SHOW TABLES LIKE 'millrace\\_%'")).map(String)
  for (const name of shared.filter((each) => /^millrace_[a-z_]+(?<!_view)$/.test(each))) {
    parts.push(...(await sizesOf(connection, { database: undefined, name }, [])))
  }
  return parts
}

async function sizesOf(
  connection: Connection,
  table: Pick<SqlTable, 'database' | 'name'>,
  dated: readonly DatedPartition[],
): Promise<TablePart[]> {
  const found = await connection.select<[Buffer | null, number, number]>(
    `SELECT partition_name, table_rows, data_length + index_length FROM information_schema.partitions
    WHERE ${describing(table)} ORDER BY partition_ordinal_position`,
  )
  return found.map(([name, rows, bytes]) => {
    const partition = name?.toString()
    const { end: before, expired = false } = dated.find((each) => each.name === partition) ?? {}
    return { table: [table.database, table.name].filter(Boolean).join('.'), partition, before, rows, bytes, expired }
  })
}
