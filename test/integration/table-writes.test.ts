import { describe, expect, test } from 'vitest'
import { sqlTable } from '../../core/sql-table.ts'
import { toTableRow } from '../../core/table-row.ts'
import { DAY_MS } from '../../core/units.ts'
import { createStatement } from '../../state/mysql/tables/check-table.ts'
import { CATALOG, checkpoint, own, row } from '../support/checkpoints.ts'
import { sqlSession, startBackend, startRelay } from '../support/mysql-apps.ts'
import { freshDatabase, mysqlUrl } from '../support/services.ts'

const columns = { id: 'varchar(8)', n: 'int', version: 'bigint' } as const
const items = sqlTable('items', { columns, key: ['id'], version: 'version' })
const unversioned = sqlTable('items', { columns, key: ['id'] })

async function writer(backend, table, partition = 0) {
  const task = await own(backend, partition)
  return async (values) => {
    const checkpoints = [checkpoint(task.claim)]
    let written: { applied: number; refused: Map<{ id: string }, string> }
    await backend.commit(checkpoints, async (session) => {
      written = await session.write(
        table,
        values.map((value) => toTableRow(table, value)),
      )
      return checkpoints
    })
    task.claim = { ...task.claim, checkpoint: task.claim.checkpoint + 1 }
    return {
      applied: written.applied,
      refused: Object.fromEntries([...written.refused].map(([{ id }, why]) => [id, why])),
    }
  }
}

async function setUp(table, ...statements) {
  const url = await freshDatabase()
  const sql = await sqlSession(url)
  for (const statement of statements) await sql(statement)
  const backend = await startBackend({ url })
  const register = () => backend.register({ ...CATALOG, tables: [table] })
  return { url, sql, backend, register, write: await writer(backend, table) }
}

describe.skipIf(!mysqlUrl)('writing to a table', () => {
  test('every type, and any text in a name or a value, is stored as it was given', async () => {
    const odd = 'số `lượng`; -- ?'
    const types = {
      [odd]: 'varchar(40)',
      b: 'boolean',
      big: 'bigint',
      d: 'double',
      money: 'decimal(20,2)',
      raw: 'varbinary(4)',
    }
    const all = sqlTable('new', {
      columns: { ...types, doc: 'json', day: 'date', at: 'datetime(6)', none: 'text null' },
      key: [odd],
    })
    const { sql, register, write } = await setUp(all, createStatement(all))
    await register()
    const text = `'); DROP TABLE new; -- \\ \0 🚚`
    const at = new Date('2027-03-28T23:30:00.123-02:00')
    const fields = {
      b: true,
      big: 2n ** 63n - 1n,
      d: 1e-7,
      money: '123456789012345678.91',
      raw: Buffer.of(0, 39, 255),
      doc: { a: '"é' },
    }
    expect(
      await write([
        { ...fields, [odd]: text, day: at, at },
        { ...fields, [odd]: 'gone', day: at, at },
      ]),
    ).toEqual({ applied: 2, refused: {} })
    await write([all.delete({ [odd]: 'gone' })])
    expect(
      await sql(
        "SELECT CONCAT_WS('|', `số ``lượng``; -- ?`, b, big, d, money, HEX(raw), doc->>'$.a', day, at, none) FROM new",
      ),
    ).toEqual([
      `${text}|1|9223372036854775807|0.0000001|123456789012345678.91|0027FF|"é|2027-03-29|2027-03-29 01:30:00.123000`,
    ])
  })

  test('only a higher version changes a row, exactly past 2^53, and the rest are counted out', async () => {
    const { sql, write } = await setUp(items, createStatement(items))
    const v = 2n ** 62n
    await write(['a', 'b', 'c'].map((id) => ({ id, n: 0, version: v })))
    const versions = { a: v - 1n, b: v, c: v + 1n, d: 1n }
    expect(await write(Object.entries(versions).map(([id, version]) => ({ id, n: 1, version })))).toMatchObject({
      applied: 2,
    })
    expect(await write([{ id: 'a', n: 2, version: v }])).toMatchObject({ applied: 0 })
    expect(await write([{ id: 'a', n: 3, version: v + 1n }])).toMatchObject({ applied: 1 })
    expect(await sql('SELECT CONCAT(id, n) FROM items ORDER BY id')).toEqual(['a3', 'b0', 'c1', 'd1'])
  })

  const REFUSALS = [
    ['the declared type', 2 ** 40, 'Out of range', []],
    ['a narrower stored type', 70_000, 'Out of range', ['ALTER TABLE items MODIFY n SMALLINT NOT NULL']],
    ['a CHECK', -1, 'Check constraint', ['ALTER TABLE items ADD CHECK (n >= 0)']],
    [
      'a foreign key',
      9,
      'foreign key',
      [
        'CREATE TABLE parents (n INT PRIMARY KEY)',
        'INSERT INTO parents VALUES (0), (1)',
        'ALTER TABLE items ADD FOREIGN KEY (n) REFERENCES parents (n)',
      ],
    ],
    [
      'a trigger',
      9,
      'No nines',
      [
        "CREATE TRIGGER nines BEFORE INSERT ON items FOR EACH ROW IF NEW.n = 9 THEN SIGNAL SQLSTATE 'HY000' SET MESSAGE_TEXT = 'No nines'; END IF",
      ],
    ],
  ]
  describe.each([
    ['with a version', items],
    ['with none', unversioned],
  ])('%s', (_, table) => {
    test.each(REFUSALS)(
      'rows refused by %s are found alone, as inserts and as updates',
      async (_, bad, reason, statements) => {
        const { sql, write } = await setUp(table, createStatement(table), ...statements)
        const rows = (version, isBad) =>
          Array.from({ length: 10_000 }, (_, at) => ({ id: `r${at}`, n: isBad(at) ? bad : version - 1, version }))
        const first = await write(rows(1, (at) => at === 4321))
        expect(first).toEqual({ applied: 9999, refused: { r4321: expect.stringContaining(reason) } })
        const second = await write(rows(2, (at) => at % 10 === 0))
        expect(second.applied).toBe(9000)
        expect(Object.keys(second.refused).filter((id) => id.endsWith('0'))).toHaveLength(1000)
        expect(await sql("SELECT CONCAT(n, ' ', COUNT(*)) FROM items GROUP BY n ORDER BY n")).toEqual([
          '0 1000',
          '1 9000',
        ])
      },
    )
  })

  test('keys that the collation takes for one do not overwrite or delete each other', async () => {
    const { sql, write } = await setUp(items, createStatement(items).replace('utf8mb4_0900_bin', 'utf8mb4_0900_ai_ci'))
    await write([{ id: 'Hà', n: 1, version: 1 }])
    const { refused } = await write(['ha', 'other'].map((id) => ({ id, n: 2, version: 2 })))
    await write([items.delete({ id: 'HA', version: 9 })])
    expect(refused).toEqual({ ha: expect.stringContaining('collation of column "id"') })
    expect(await sql('SELECT CONCAT(id, n) FROM items ORDER BY id')).toEqual(['Hà1', 'other2'])
  })

  test("text is converted to the column's character set, or refused", async () => {
    const { sql, write } = await setUp(items, createStatement(items).replace('utf8mb4_0900_bin', 'latin1_bin'))
    const { refused } = await write(['é', '漢'].map((id) => ({ id, n: 1, version: 1 })))
    expect([Object.keys(refused), await sql('SELECT HEX(id) FROM items')]).toEqual([['漢'], ['E9']])
  })

  test('a refused delete leaves no tombstone, and spares its neighbours', async () => {
    const child =
      'CREATE TABLE children (id VARCHAR(8), FOREIGN KEY (id) REFERENCES items (id)) COLLATE utf8mb4_0900_bin'
    const { sql, write } = await setUp(items, createStatement(items), child)
    await write(['a', 'b'].map((id) => ({ id, n: 1, version: 1 })))
    await sql("INSERT INTO children VALUES ('a')")
    expect(Object.keys((await write(['a', 'b'].map((id) => items.delete({ id, version: 5 })))).refused)).toEqual(['a'])
    await write(['a', 'b'].map((id) => ({ id, n: 2, version: 2 })))
    expect(await sql('SELECT CONCAT(id, n) FROM items')).toEqual(['a2'])
  })

  test.each(['INSERT INTO `items`', 'SET SESSION lock_wait_timeout = 15'])(
    'a delete wins over an older row that another instance is at %s of',
    async (point) => {
      const { url, sql, write } = await setUp(items, createStatement(items))
      const relay = await startRelay(url)
      const writeOlder = await writer(await startBackend({ url: relay.url }), items, 1)
      const reached = relay.holdAt(point)
      const older = writeOlder([{ id: 'a', n: 1, version: 1 }])
      await reached
      const deleted = write([items.delete({ id: 'a', version: 2 })])
      const waits = async () =>
        (await sql("SELECT 1 FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'")).length
      await (point.startsWith('INSERT') ? deleted : expect.poll(waits, { interval: 120 }).toBe(1))
      relay.resume()
      await Promise.all([older, deleted])
      expect(await sql('SELECT id FROM items')).toEqual([])
    },
  )
})

describe.skipIf(!mysqlUrl)('the check at start', () => {
  const table = (body, engine = 'InnoDB') => `CREATE TABLE items (${body}) ENGINE = ${engine}`
  const good = 'id VARCHAR(8) NOT NULL, n INT, version BIGINT'

  test('prints a statement that makes the missing table', async () => {
    const { sql, register } = await setUp(items)
    const error = await register().catch((error) => error)
    expect(error.code).toBe('TABLE_MISSING')
    await sql(error.message.slice(error.message.indexOf('CREATE TABLE')))
    await register()
  })

  test.each([
    [
      table(`${good}, PRIMARY KEY (id), UNIQUE KEY by_n (n)`),
      'unique key "by_n" could make an upsert change a row with another key',
    ],
    [table(`${good}, PRIMARY KEY (id(4))`), 'no primary or unique key on exactly (id)'],
    [table(`${good}, PRIMARY KEY (id, n)`), 'no primary or unique key on exactly (id)'],
    [table(`${good}, PRIMARY KEY (id)`, 'MyISAM'), 'not an InnoDB table'],
    [table(`${good}, more INT NOT NULL, PRIMARY KEY (id)`), 'column "more" has no default'],
    [table('id VARCHAR(8) UNIQUE, n POINT'), /must be NOT NULL.*"n" is point, not int.*no column "version"/],
  ])('refuses %s', async (statement, message) => {
    await expect((await setUp(items, statement)).register()).rejects.toThrow(message)
  })

  test('accepts a counter as primary key, other columns with defaults, and rows with no version yet', async () => {
    const body = `serial INT AUTO_INCREMENT PRIMARY KEY, ${good.toUpperCase()}, seen TIMESTAMP NOT NULL DEFAULT NOW(), UNIQUE (id)`
    const { sql, register, write } = await setUp(items, table(body), "INSERT INTO items (id) VALUES ('a')")
    await register()
    await write([{ id: 'a', n: 1, version: 0 }])
    expect(await sql('SELECT CONCAT(serial, id, n) FROM items')).toEqual(['1a1'])
  })
})

describe.skipIf(!mysqlUrl)('partitions', () => {
  const partitions = { by: 'at', every: 'day', keep: 2, ahead: 1 } as const
  const log = sqlTable('log', { columns: { id: 'int', at: 'datetime(3)' }, key: ['id', 'at'], partitions })

  test('are made ahead, and dropped once they are past keeping', async () => {
    const { sql, backend, register, write } = await setUp(log, createStatement(log))
    await register()
    const noon = Math.floor((await backend.now()) / DAY_MS) * DAY_MS + DAY_MS / 2
    await write([-2, -1, 0, 1].map((id) => ({ id, at: new Date(noon + id * DAY_MS) })))
    await backend.prune(noon)
    expect(await sql('SELECT id FROM log ORDER BY id')).toEqual(['-2', '-1', '0', '1'])
    await backend.prune(noon + 2 * DAY_MS)
    await write([{ id: 3, at: new Date(noon + 3 * DAY_MS) }])
    expect(await sql('SELECT id FROM log ORDER BY id')).toEqual(['0', '1', '3'])
    expect(await sql('SELECT id FROM log PARTITION (later)')).toEqual([])
  })

  test('tombstones go with their period, and a broken table keeps nothing else from being pruned', async () => {
    const columns = { id: 'int', at: 'date', version: 'int' } as const
    const versioned = sqlTable('log', { columns, key: ['id', 'at'], version: 'version', partitions })
    const { sql, backend, register, write } = await setUp(versioned, createStatement(versioned))
    await register()
    const now = await backend.now()
    await write([0, 9].map((id) => versioned.delete({ id, at: new Date(now + id * DAY_MS), version: 1 })))
    await backend.prune(now + 5 * DAY_MS)
    expect(await sql('SELECT COUNT(*) FROM millrace_tombstones')).toEqual(['1'])
    await sql('DROP TABLE log')
    await (await own(backend)).commit({ rows: { put: [row('a', '1', '', now)] } })
    await backend.prune(now)
    expect(await sql('SELECT COUNT(*) FROM millrace_rows')).toEqual(['0'])
  })

  test('a table that has none is refused, with the statement that gives it them', async () => {
    const { sql, register } = await setUp(log, createStatement({ ...log, partitions: undefined }))
    const { message } = await register().catch((error) => error)
    await sql(message.slice(message.indexOf('ALTER TABLE')))
    await register()
  })
})
