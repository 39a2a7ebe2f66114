import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { ConfigError } from '../../core/errors.ts'
import { DAY_MS } from '../../core/units.ts'
import { listApps } from '../../state/mysql/mysql-backend.ts'
import { blockAt, CATALOG, COUNTS, deadLetter, ORDERS, own, row, startOfToday } from '../support/checkpoints.ts'
import { newBackend, sqlSession, startBackend, startRelay, warningsInto } from '../support/mysql-apps.ts'
import { freshDatabase, mysqlUrl } from '../support/services.ts'

describe.skipIf(!mysqlUrl)('the MySQL schema', () => {
  test('is made once when many instances start at the same time', async () => {
    const url = await freshDatabase()
    const backends = await Promise.all([...'aaabbb'].map((app) => startBackend({ url }, app)))
    await (await own(backends[0])).commit({ rows: { put: [row('k')] } })
    const seen = await Promise.all(backends.map((backend) => backend.readRows(COUNTS, [row('k')])))
    expect(seen.map((rows) => rows.length)).toEqual([1, 1, 1, 0, 0, 0])
    expect(await (await sqlSession(url))('SELECT version FROM millrace_migrations')).toEqual(['1'])
  })

  test('is finished by the next instance when one dies halfway', async () => {
    const url = await freshDatabase()
    const relay = await startRelay(url)
    const dying = newBackend({ url: relay.url })
    const halfway = relay.holdAt('millrace_deadlines')
    const died = expect(dying.open()).rejects.toMatchObject({ code: 'BACKEND_CLOSED' })
    await halfway
    await dying.close()
    relay.resume()
    await died
    const next = await startBackend({ url })
    await (await own(next)).commit({ deadLetters: [deadLetter()] })
    expect(await next.deadLetters.read({}, 0, 9)).toHaveLength(1)
  })

  test('is refused if a newer release made it', async () => {
    const url = await freshDatabase()
    await startBackend({ url })
    await (await sqlSession(url))('INSERT INTO millrace_migrations VALUES (99, NOW())')
    for (const start of [startBackend, listApps]) {
      const refusal = start({ url })
      await expect(refusal).rejects.toThrow(ConfigError)
      await expect(refusal).rejects.toThrow(/version 99.*Upgrade/)
    }
  })

  test('is left alone by verify and by listing apps', async () => {
    const url = await freshDatabase()
    const verifying = newBackend({ url, migrate: 'verify' })
    await expect(verifying.open()).rejects.toMatchObject({ code: 'SCHEMA_OUTDATED' })
    expect(await listApps({ url })).toEqual([])
    expect(await (await sqlSession(url))('SHOW TABLES')).toEqual([])
    await startBackend({ url })
    await expect(verifying.open()).resolves.toBeUndefined()
  })

  test('keeps apps apart, with long names and names that differ in case', async () => {
    const url = await freshDatabase()
    const apps = ['Shop', `${'n'.repeat(64)}.${'a'.repeat(64)}`, 'shop']
    const name = 'x.-_'.repeat(50)
    for (const app of apps) {
      const backend = await startBackend({ url }, app)
      await backend.register({
        ...CATALOG,
        expiring: [],
        rows: [],
        deadlines: [],
        ledgers: [{ name, retentionMs: DAY_MS }],
      })
      const reads = [
        backend.readTasks(),
        backend.readRows(COUNTS, [row('k')]),
        backend.readBlocksAfter(ORDERS, 0, 9),
        backend.readBlocksAfter({ name, partition: 0 }, 0, 9),
        backend.readCommands(),
        backend.deadLetters.read({}, 0, 9),
      ]
      expect((await Promise.all(reads)).flat()).toEqual([])
      expect(await backend.swapSetting('id', undefined, app)).toBe(app)
      await backend.addCommand({ stage: name, partition: 0, step: name, punctuator: name, key: 'k' })
      const task = await own(backend, 0, name)
      await task.commit({ rows: { put: [row('k')] }, blocks: [blockAt(1)], deadLetters: [deadLetter()] })
    }
    expect(await listApps({ url })).toEqual(apps)
  })

  test("answers the manual's query", async () => {
    const url = await freshDatabase()
    const backend = await startBackend({ url })
    await (await own(backend)).commit({ rows: { put: [row('Hà Nội', '{"total":7}')] } })
    const manual = readFileSync(new URL('../../docs/storage.md', import.meta.url), 'utf8')
    const sql = await sqlSession(url)
    const answers = await Promise.all([...manual.matchAll(/^SELECT [^;]+/gm)].map(([query]) => sql(query)))
    expect(answers).toEqual([['Hà Nội']])
  })
})

describe.skipIf(!mysqlUrl)('pruning in MySQL', () => {
  async function setUp() {
    const url = await freshDatabase()
    const warnings: string[] = []
    const [backend, sql] = [await startBackend({ url }, 'shop', warningsInto(warnings)), await sqlSession(url)]
    const [table] = await sql("SHOW TABLES LIKE 'millrace_blocks%'")
    const today = await startOfToday(backend)
    const days = async () => {
      const names = await sql(`SELECT partition_name FROM information_schema.partitions
        WHERE table_schema = DATABASE() AND table_name = '${table}' ORDER BY partition_ordinal_position`)
      const ends = names.slice(0, -1).map((name) => Date.parse(name.replace(/before_(....)(..)(..)/, '$1-$2-$3')))
      return ends.map((end) => (end - today) / DAY_MS)
    }
    const prunerWaits = () =>
      expect
        .poll(() => sql("SELECT info FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'"))
        .toContainEqual(expect.stringContaining(table))
    return { url, backend, sql, table, today, days, warnings, prunerWaits }
  }

  test('drops partitions up to the oldest pending block, and adds days ahead', async () => {
    const { backend, today, days } = await setUp()
    expect(await days()).toEqual([0, 1, 2, 3, 4])
    const block = blockAt(today + 2 * DAY_MS)
    await (await own(backend)).commit({ blocks: [block], pending: { put: [{ key: 'a', blocks: [block.id] }] } })
    await backend.prune(today + 50 * DAY_MS)
    expect(await days()).toEqual([3, 4, 50, 51, 52, 53, 54])
  })

  test('registering after a long stop adds days ahead, and keeps what the last partition caught', async () => {
    const { url, backend, sql, table, today, days } = await setUp()
    const end = today - 90 * DAY_MS
    const name = `before_${new Date(end).toISOString().slice(0, 10).replaceAll('-', '')}`
    await sql(`ALTER TABLE ${table} PARTITION BY RANGE (id)
      (PARTITION ${name} VALUES LESS THAN (${blockAt(end).id}), PARTITION later VALUES LESS THAN MAXVALUE)`)
    await (await own(backend)).commit({ blocks: [blockAt(today)] })
    await startBackend({ url })
    expect(await days()).toEqual([-90, 0, 1, 2, 3, 4])
    expect(await backend.readBlocksAfter(ORDERS, 0, 9)).toEqual([blockAt(today)])
  })

  test.each([
    ['a new block', true],
    ['a stored block', false],
  ])('spares %s whose pending row commits while the pruner waits', async (_, isNew) => {
    const { url, backend, sql, today, prunerWaits } = await setUp()
    const [task, block] = [await own(backend), blockAt(today)]
    await task.commit({ blocks: isNew ? [] : [block], rows: { put: [row('held')] } })
    // The checkpoint stops at its removal, after it has written its blocks and pending row.
    await sql('BEGIN')
    await sql("SELECT 1 FROM millrace_rows WHERE row_key = 'held' FOR UPDATE")
    const pending = { put: [{ key: 'a', blocks: [block.id] }] }
    const commit = task.commit({ blocks: isNew ? [block] : [], pending, rows: { remove: [row('held')] } })
    await expect
      .poll(() => sql('SELECT info FROM information_schema.processlist WHERE db = DATABASE()'))
      .toContainEqual(expect.stringMatching(/^DELETE .* millrace_rows/))

    // Under this retention the block's day has expired, while no day needs adding.
    const pruner = await startBackend({ url })
    await pruner.register({
      ...CATALOG,
      expiring: [],
      rows: [],
      deadlines: [],
      ledgers: [{ name: 'orders', retentionMs: -DAY_MS }],
    })
    const pruned = pruner.prune(today)
    await prunerWaits()
    await sql('COMMIT')
    await Promise.all([commit, pruned])
    expect(await backend.readBlocks(ORDERS, [block.id])).toEqual([block])
  })

  test('gives way to a long transaction, while checkpoints go on and a second pruner returns', async () => {
    const { url, backend, sql, table, today, days, warnings, prunerWaits } = await setUp()
    const [task, second] = [await own(backend), await startBackend({ url })]
    const backup = await sqlSession(url)
    await backup('BEGIN')
    await backup(`SELECT * FROM ${table}`)
    const pruned = backend.prune(today + 3 * DAY_MS)
    await prunerWaits()
    await second.prune(today + 3 * DAY_MS)
    await task.commit({ blocks: [blockAt(today)] })
    expect(warnings).toEqual([])
    await pruned
    expect(warnings[0]).toContain('ledger "orders" stay as they are')
    await backup('COMMIT')
    await second.prune(today + 3 * DAY_MS)
    expect(await days()).toEqual([2, 3, 4, 5, 6, 7])
    expect(await sql(`SELECT id FROM ${table}`)).toEqual([])
  })
})
