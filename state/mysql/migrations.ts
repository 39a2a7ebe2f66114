import { VIEWS } from './views.ts'

const APP = 'app VARBINARY(129) NOT NULL'
const TASK = `${APP}, stage VARBINARY(512) NOT NULL, part INT NOT NULL`
const SHARD = 'store_id INT NOT NULL, part INT NOT NULL'
const KEY = 'row_key VARBINARY(1024) NOT NULL'

export function createTable(name: string, columns: string): string {
  return `CREATE TABLE IF NOT EXISTS ${name} (${columns})
    ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`
}

/**
 * The statements that lead to each version, from 1. A released migration never changes. MySQL commits each statement
 * by itself, so each must be safe to run again after a crash halfway.
 */
export const MIGRATIONS: readonly (readonly string[])[] = [
  [
    createTable(
      'millrace_settings',
      `${APP}, name VARBINARY(512) NOT NULL, value LONGBLOB NOT NULL, PRIMARY KEY (app, name)`,
    ),
    createTable(
      'millrace_stores',
      `id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, ${APP}, name VARBINARY(512) NOT NULL,
      expiring BOOLEAN NOT NULL DEFAULT FALSE, UNIQUE KEY by_name (app, name)`,
    ),
    createTable(
      'millrace_tasks',
      `${TASK}, checkpoint BIGINT NOT NULL DEFAULT 0, progress MEDIUMTEXT, token VARBINARY(255),
      transactional_id VARBINARY(1024), PRIMARY KEY (app, stage, part)`,
    ),
    createTable(
      'millrace_outbox',
      `${TASK}, position INT NOT NULL, topic VARBINARY(255) NOT NULL, topic_part INT NOT NULL, batch LONGBLOB NOT NULL,
      PRIMARY KEY (app, stage, part, position)`,
    ),
    createTable(
      'millrace_rows',
      `${SHARD}, ${KEY}, sub_key VARBINARY(1024) NOT NULL, value MEDIUMTEXT NOT NULL, expires_at DOUBLE,
      version INT, event_time BIGINT, PRIMARY KEY (store_id, part, row_key, sub_key)`,
    ),
    createTable(
      'millrace_deadlines',
      `${SHARD}, ${KEY}, due_at DOUBLE NOT NULL,
      PRIMARY KEY (store_id, part, row_key), KEY by_due_time (store_id, part, due_at, row_key)`,
    ),
    createTable(
      'millrace_runs',
      `${SHARD}, run BIGINT NOT NULL, ids BIGINT NOT NULL, oldest BIGINT NOT NULL, newest BIGINT NOT NULL,
      PRIMARY KEY (store_id, part, run)`,
    ),
    createTable(
      'millrace_pages',
      `${SHARD}, run BIGINT NOT NULL, page INT NOT NULL, bytes MEDIUMBLOB NOT NULL,
      PRIMARY KEY (store_id, part, run, page)`,
    ),
    createTable(
      'millrace_pending',
      `${SHARD}, ${KEY}, oldest BIGINT NOT NULL, blocks LONGTEXT NOT NULL, PRIMARY KEY (store_id, part, row_key)`,
    ),
    createTable(
      'millrace_commands',
      `id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, ${APP}, command LONGTEXT NOT NULL, KEY by_app (app)`,
    ),
    createTable(
      'millrace_changes',
      `id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, ${APP}, made_at DOUBLE NOT NULL, made_by TEXT NOT NULL,
      command TEXT NOT NULL, detail LONGTEXT NOT NULL, KEY by_app (app)`,
    ),
    createTable(
      'millrace_dead_letters',
      `id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, ${TASK}, step VARBINARY(512) NOT NULL, code TEXT NOT NULL,
      error LONGTEXT NOT NULL, failed_at DOUBLE NOT NULL, origin TEXT NOT NULL, record_timestamp DOUBLE NOT NULL,
      record_key LONGBLOB, record_value LONGBLOB, headers LONGTEXT NOT NULL, state VARBINARY(16) NOT NULL,
      attempts INT NOT NULL, turn INT NOT NULL, hold VARBINARY(32), row_hash VARBINARY(32), patch LONGBLOB,
      resolved_at DOUBLE, KEY by_app (app), KEY by_key (app, record_key(255)),
      KEY by_state (app, state, stage, part, turn), KEY by_age (app, state), KEY by_row (row_hash)`,
    ),
    createTable(
      'millrace_history',
      `${TASK}, time BIGINT NOT NULL, progress MEDIUMTEXT NOT NULL, expires_at BIGINT NOT NULL,
      PRIMARY KEY (app, stage, part, time), KEY by_expiry (app, expires_at)`,
    ),
    createTable(
      'millrace_tombstones',
      `row_hash VARBINARY(32) NOT NULL PRIMARY KEY, table_name VARBINARY(129) NOT NULL, version DECIMAL(20) NOT NULL,
      day DATE, KEY by_table (table_name, day)`,
    ),
    createTable(
      'millrace_spool',
      `id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, publisher VARBINARY(64) NOT NULL, topic VARBINARY(255) NOT NULL,
      partitioner VARBINARY(16) NOT NULL, compression VARBINARY(16) NOT NULL, place_by LONGBLOB,
      record LONGBLOB NOT NULL, receipt VARBINARY(160), KEY by_topic (publisher, topic, receipt)`,
    ),
    ...VIEWS,
  ],
]
