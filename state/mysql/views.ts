/** Literals name their character set, since Millrace's own sessions are binary. */
const text = (column: string): string => `CONVERT(${column} USING utf8mb4) COLLATE utf8mb4_bin`
const field = (json: string, path: string): string => `JSON_EXTRACT(${json}, _utf8mb4'$.${path}')`
const whole = (value: string): string => `CAST(${value} AS SIGNED)`
const utc = (ms: string): string =>
  `CAST(TIMESTAMP'1970-01-01 00:00:00' + INTERVAL ${whole(ms)} * 1000 MICROSECOND AS DATETIME(3))`
const word = (number: number): string =>
  `SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(name, _utf8mb4'  '), _utf8mb4' ', ${number}), _utf8mb4' ', -1)`

function view(name: string, columns: Readonly<Record<string, string>>, from: string): string {
  const list = Object.entries(columns).map(([alias, value]) => `${value} AS ${alias}`)
  return `CREATE OR REPLACE SQL SECURITY INVOKER VIEW millrace_${name}_view AS SELECT\n  ${list.join(',\n  ')}\n${from}`
}

const TASK = { app: text('app'), stage: text('stage'), part: 'part' }

/** Their names and columns are stable: a later migration may add columns, and change nothing else of what they show. */
export const VIEWS: readonly string[] = [
  view(
    'tasks',
    {
      ...TASK,
      checkpoint: 'checkpoint',
      checkpointed_at: utc(field('progress', 'at')),
      claimed: 'token IS NOT NULL',
      inputs: field('progress', 'inputs'),
    },
    'FROM millrace_tasks',
  ),
  view(
    'open_batches',
    {
      app: text('store.app'),
      step: text('LEFT(store.name, LENGTH(store.name) - 5)'),
      part: 'part',
      batch_key: text('row_key'),
      batch_id: `JSON_UNQUOTE(${field('value', 'id')})`,
      items: whole(field('value', 'count')),
      bytes: whole(field('value', 'bytes')),
      opened_at: utc(field('value', 'openedAt')),
      changed_at: utc(field('value', 'changedAt')),
      due_at: utc(field('value', 'dueAt')),
    },
    `FROM millrace_stores AS store JOIN millrace_rows ON store_id = store.id
JOIN millrace_stores AS deadline ON deadline.app = store.app
  AND deadline.name = CONCAT(LEFT(store.name, LENGTH(store.name) - 5), '.max-bytes')
WHERE RIGHT(store.name, 5) = '-open'`,
  ),
  view(
    'dead_letters',
    {
      id: 'id',
      ...TASK,
      step: text('step'),
      state: text('state'),
      code: 'code',
      error: 'error',
      attempts: 'attempts',
      record_key: text('record_key'),
      record_value: text('record_value'),
      failed_at: utc('failed_at'),
      resolved_at: utc('resolved_at'),
    },
    'FROM millrace_dead_letters',
  ),
  view(
    'counts',
    {
      ...TASK,
      kind: word(1),
      subject: word(2),
      reason: word(3),
      records: whole("JSON_EXTRACT(progress, CONCAT(_utf8mb4'$.counts.', JSON_QUOTE(name)))"),
    },
    `FROM millrace_tasks, JSON_TABLE(JSON_KEYS(progress, _utf8mb4'$.counts'),
  _utf8mb4'$[*]' COLUMNS (name VARCHAR(1024) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH _utf8mb4'$')) AS names`,
  ),
]
