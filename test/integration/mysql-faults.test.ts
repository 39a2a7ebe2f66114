import { execFile } from 'node:child_process'
import { inspect, promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { UnavailableError } from '../../core/errors.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { blockAt, COUNTS, checkpoint, deadLetter, own, row } from '../support/checkpoints.ts'
import { newBackend, sqlSession, startBackend, startRelay } from '../support/mysql-apps.ts'
import { freshDatabase, mysqlUrl } from '../support/services.ts'

describe.skipIf(!mysqlUrl)('the MySQL backend', () => {
  test('names the host and port of a server that is not there, and not the password', async () => {
    const port = await freePort()
    const opened = newBackend({ url: `mysql://me:hunter2@127.0.0.1:${port}/shop` }).open()
    const error = await opened.catch((error) => error)
    expect(error).toBeInstanceOf(UnavailableError)
    expect(error.message).toBe(`MySQL at 127.0.0.1:${port} is unavailable (ECONNREFUSED).`)
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2')
  })

  test('leaves nothing of a checkpoint that fails halfway, and quotes none of it', async () => {
    const url = await freshDatabase()
    const [backend, sql] = [await startBackend({ url }), await sqlSession(url)]
    await sql('ALTER TABLE millrace_dead_letters ADD UNIQUE (step)')
    const task = await own(backend)
    const letter = deadLetter({ step: 'private' })
    const error = await task
      .commit({ rows: { put: [row('a')] }, deadLetters: [letter, letter] })
      .catch((error) => error)
    expect(error).toBeInstanceOf(UnavailableError)
    expect(inspect(error, { depth: null, showHidden: true })).not.toMatch(/private|INSERT/)
    await task.commit()
    expect(await backend.readRows(COUNTS, [row('a')])).toEqual([])
  })

  test('takes two round trips for an ordinary checkpoint', async () => {
    const relay = await startRelay(await freshDatabase())
    const task = await own(await startBackend({ url: relay.url }))
    const before = relay.roundTrips
    await task.commit({
      rows: { put: [row('a')], remove: [row('b')] },
      deadlines: { put: [{ key: 'a', dueAt: 1 }] },
      blocks: [blockAt(1)],
      outbox: [{ topic: 'out', partition: 0, batch: Buffer.alloc(9000) }],
    })
    expect(relay.roundTrips - before).toBe(2)
  })

  test.each([[[1]], [[1, 2, 4, 5]]])("never makes the owner of tasks %j wait for another's rows", async (parts) => {
    const url = await freshDatabase()
    const [backend, sql] = [await startBackend({ url }), await sqlSession(url)]
    const tasks = await Promise.all([0, 3, 6, ...parts].map((part) => own(backend, part)))
    const keys = [row('a'), row('b'), row('y', '1', 'sub'), row('z', '1', 'sub')]
    const puts = (id: number) => ({
      rows: { put: keys },
      deadlines: { put: [{ key: 'a', dueAt: id }] },
      blocks: [blockAt(id)],
      runs: { put: [{ id, count: 1, oldest: 1, newest: 1 }] },
      pages: [{ run: id, page: 0, bytes: Buffer.alloc(1) }],
      pending: { put: [{ key: 'a', blocks: [id] }] },
      outbox: [{ topic: 'out', partition: 0, batch: Buffer.alloc(1) }],
    })
    for (const task of tasks) await task.commit(puts(1))
    await sql('SET TRANSACTION ISOLATION LEVEL READ COMMITTED')
    await sql('BEGIN')
    for (const table of ['tasks', 'outbox', 'rows', 'deadlines', 'runs', 'pages', 'pending']) {
      await sql(`SELECT * FROM millrace_${table} FORCE INDEX (PRIMARY) WHERE part % 3 = 0 FOR UPDATE`)
    }
    const claimsAt = (checkpoint: number) =>
      parts.map((partition) => ({ stage: 'main', partition, token: 't', checkpoint }))
    await backend.claim(claimsAt(1), { token: 't', transactionalId: 't' })
    await backend.commit(claimsAt(1).map((claim) => checkpoint(claim, puts(2))))
    await backend.clearOutboxes(claimsAt(2))
    const names = { remove: ['', 'a', 'zz'] }
    const removals = { rows: { remove: keys }, deadlines: names, pending: names, runs: { remove: [1, 2, 3] } }
    await backend.commit(claimsAt(2).map((claim) => checkpoint(claim, removals)))
    await backend.release(claimsAt(3))
    expect(await sql('SELECT DISTINCT part FROM millrace_pages ORDER BY part')).toEqual(['0', '3', '6'])
  })

  test('has no deadlock among instances that checkpoint, clear and prune at once', async () => {
    const url = await freshDatabase()
    const keys = Array.from({ length: 30 }, (_, at) => `k${at}`)
    const instances = [0, 1, 2, 3].map(async (instance) => {
      const backend = await startBackend({ url })
      let claims = [(await own(backend, instance + 4)).claim, (await own(backend, instance)).claim]
      for (let round = 0; round < 100; round++) {
        const [put, remove] = [0, 1].map((half) => keys.filter((_, at) => (at + round) % 2 === half))
        const changes = {
          rows: { put: put.map((key) => row(key, '1', '', round)), remove: remove.map((key) => row(key)) },
          deadlines: { put: put.map((key) => ({ key, dueAt: round })), remove },
          pending: { put: put.map((key) => ({ key, blocks: [round] })), remove },
          outbox: [{ topic: 'out', partition: 0, batch: Buffer.alloc(100) }],
        }
        await Promise.all([backend.commit(claims.map((claim) => checkpoint(claim, changes))), backend.prune(round)])
        claims = claims.map((claim) => ({ ...claim, checkpoint: round + 1 }))
        if (round % 3 === 0) await backend.clearOutboxes(claims)
      }
    })
    await Promise.all(instances)
    expect(await (await sqlSession(url))('SELECT checkpoint FROM millrace_tasks')).toEqual(Array(8).fill('100'))
  })

  test("outlasts a frozen owner's locks, while that owner's calls time out and its late COMMIT does nothing", async () => {
    const url = await freshDatabase()
    const relay = await startRelay(url)
    const [frozen, next, idle] = await Promise.all([relay.url, url, url].map((url) => startBackend({ url })))
    const task = await own(frozen)
    const held = relay.holdAt('COMMIT')
    const commit = task.commit({ rows: { put: [row('a')] } })
    await held
    const calls = Promise.allSettled([commit, ...Array.from({ length: 30 }, () => frozen.now())])

    expect((await own(next)).claim.checkpoint).toBe(0)
    const codes = (await calls).map((call) => call.status === 'rejected' && call.reason.code)
    expect(new Set(codes)).toEqual(new Set(['MYSQL_TIMEOUT']))
    relay.resume()
    await expect(task.commit()).rejects.toMatchObject({ code: 'STALE_CLAIM' })
    expect(await idle.readRows(COUNTS, [row('a')])).toEqual([])
  })

  test('rejects calls in flight when closed, though the server is silent', async () => {
    const relay = await startRelay(await freshDatabase())
    const backend = await startBackend({ url: relay.url })
    const held = relay.holdAt('NOW')
    const calls = Promise.allSettled(Array.from({ length: 30 }, () => backend.now()))
    await held
    await backend.close()
    const codes = (await calls).map((call) => call.status === 'rejected' && call.reason.code)
    expect(new Set(codes)).toEqual(new Set(['BACKEND_CLOSED']))
    await expect(backend.now()).rejects.toMatchObject({ code: 'BACKEND_CLOSED' })
    await expect.poll(() => relay.open).toBe(0)
  })

  test('keeps no process alive once closed', async () => {
    const program = `
      import { createMysqlBackend } from '${new URL('../../state/mysql/mysql-backend.ts', import.meta.url)}'
      const backend = createMysqlBackend('shop', { url: process.env.TEST_URL }, console)
      await backend.open()
      const calls = Promise.allSettled(Array.from({ length: 30 }, () => backend.now()))
      await backend.close()
      await calls
      const closedAt = performance.now()
      process.on('exit', () => console.log(performance.now() - closedAt < 2000))`
    const env = { ...process.env, TEST_URL: await freshDatabase(), FORCE_COLOR: '0' }
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], { env })
    expect(stdout).toBe('true\n')
  })
})
