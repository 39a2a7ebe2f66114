import type { Connection } from 'mysql2/promise'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { connect, SAVEPOINT, saveTogether } from './transaction.ts'

const CREATE = `
  CREATE TABLE IF NOT EXISTS buffer (
    id BIGINT PRIMARY KEY AUTO_INCREMENT,
    location_id VARCHAR(190) NOT NULL,
    order_id VARCHAR(190) NOT NULL,
    version BIGINT NOT NULL,
    payload MEDIUMTEXT NOT NULL,
    state ENUM('pending', 'claimed', 'sent', 'cancelled') NOT NULL,
    batch_id CHAR(36),
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE KEY (location_id, order_id),
    KEY (state, location_id, id, created_at, updated_at)
  ) COLLATE utf8mb4_0900_bin`

const NEWER = `new.version > buffer.version AND buffer.state IN ('pending', 'cancelled')`
const UPSERT = `
  INSERT INTO buffer (location_id, order_id, version, payload, state, created_at, updated_at)
  VALUES (?, ?, ?, ?, ?, ?, ?) AS new
  ON DUPLICATE KEY UPDATE
    ${['payload', 'updated_at', 'state', 'version'].map((name) => `${name} = IF(${NEWER}, new.${name}, buffer.${name})`)}`

/** A sent row stays in the table, which is how a repeated order is recognised. */
export function openBuffer(url: string): Promise<Connection> {
  return connect(url, CREATE)
}

export async function upsert(sql: Connection, request: TransferRequest): Promise<void> {
  const { location_id, order_id, version = 0, cancelled } = request
  const now = Date.now()
  const state = cancelled ? 'cancelled' : 'pending'
  await sql.execute(UPSERT, [location_id, order_id, version, JSON.stringify(request), state, now, now])
}

export function upsertTogether(sql: Connection, requests: readonly TransferRequest[]): Promise<TransferRequest[]> {
  return saveTogether(sql, requests, async (request) => {
    await sql.query(SAVEPOINT)
    await upsert(sql, request)
  })
}
