import type { OrderChange } from './change.ts'

export const ORDERS = 'orders'
export const NOTE_LENGTH = 32
export const COLUMNS = {
  order_id: 'varchar(64)',
  state: 'varchar(16)',
  units: 'int',
  note: `varchar(${NOTE_LENGTH})`,
  changed_ms: 'bigint',
  version: 'int',
} as const

export type OrderRow = Pick<OrderChange, keyof typeof COLUMNS>

export function toRow({ order_id, state, units, note, changed_ms, version }: OrderRow): OrderRow {
  return { order_id, state, units, note, changed_ms, version }
}

export function isRefused({ note, units }: OrderRow): boolean {
  return note.length > NOTE_LENGTH || units <= 0
}

export function createOrders(database: string): string {
  const columns = Object.entries(COLUMNS).map(([name, type]) => `${name} ${type} NOT NULL`)
  return `CREATE TABLE ${database}.${ORDERS} (${columns}, PRIMARY KEY (order_id), CHECK (units > 0))
    COLLATE utf8mb4_0900_bin`
}
