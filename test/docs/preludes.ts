const TRANSFERS = "declare const transfers: import('millrace').Topology"
const BUILDER = "declare const builder: import('millrace').Builder"
const declare = (name, type) => `declare const ${name}: import('millrace').${type}`

/** What a fragment assumes, by its page and its place among the page's blocks. */
export const PRELUDES: Record<string, string[]> = {
  'backpressure 1': [
    declare('events', 'Stream<{ id: string; entity: string }>'),
    declare('entities', 'Topic<{ id: string }>'),
    'declare function toRow(event: { id: string }): { id: string }',
  ],
  'calls 1': [
    "import { dependency } from 'millrace'",
    BUILDER,
    declare('orders', 'Topic<{ id: string }>'),
    declare('receipts', 'Topic<string>'),
    'declare class BadData extends Error {}',
    'declare function push(order: { id: string }, key: string, signal: AbortSignal): Promise<string>',
  ],
  'calls 2': [
    declare('click', 'GroupedStream<string>'),
    declare('install', 'GroupedStream<number>'),
    declare('links', 'Dependency'),
    declare('recentClicks', 'Store<string[]>'),
    'declare function resolve(link: string): Promise<string>',
    'declare function remember(all: string[], next: string): string[]',
    'declare function credit(install: number, all: string[] | null | undefined): string',
  ],
  'metrics 1': ["import { createApp, optionsFromEnv } from 'millrace'", TRANSFERS],
  'ordering 1': [declare('payments', 'Stream<{ account: string; event_id: string }>')],
  'ordering 2': [declare('orders', 'Stream<{ order_id: string; version_us: number }>')],
  'ordering 3': [declare('topology', 'Topology'), declare('reserved', 'Store<number>'), 'declare const url: string'],
  'processors 2': ["import { store, upgraded } from 'millrace'"],
  'publisher 1': [
    "declare const connection: import('mysql2/promise').Connection",
    'declare const order: { id: string; state: string }',
  ],
  'sql-tables 1': [
    BUILDER,
    declare('orders', 'Topic<{ order_id: string; state: string; note: string; version: number; erased: boolean }>'),
  ],
  'sql-tables 2': ["import { sqlTable } from 'millrace'"],
  'windows 2': [
    declare('admin', 'Admin'),
    declare('perMinute', 'WindowStore<number>'),
    'declare const from: Date, to: Date',
  ],
}

/** Files that a page imports and does not show. */
export const NEIGHBOURS: Record<string, string> = {
  'embedding/topology.ts': `${TRANSFERS}\nexport default transfers`,
  'publisher/topics.ts': `export ${declare('orders', 'Topic<{ id: string; state: string }>')}`,
  'testing/topology.ts': "export { default, invoices, orders } from '../../../template/topology.ts'",
}
