import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { inspect } from 'node:util'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { ConfigError, UnavailableError } from '../../core/errors.ts'
import { DAY_MS, MIB } from '../../core/units.ts'
import { type MysqlService, startMysql } from '../../scripts/services/mysql.ts'
import { blockAt, COUNTS, deadLetter, ORDERS, own, row } from '../support/checkpoints.ts'
import { newBackend, sqlSession, startBackend, warningsInto } from '../support/mysql-apps.ts'
import { mysqlUrl } from '../support/services.ts'

const PASSWORD = 'hunter2/à#%'

describe.skipIf(!mysqlUrl || process.env.MILLRACE_TEST_MYSQL_URL)('on a MySQL 8.0 with unusual settings', () => {
  let folder: string
  let mysql: MysqlService

  /** A self-signed certificate, which MySQL presents from now on. */
  async function certify(names: string): Promise<Buffer> {
    const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')]
    const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=test', '-keyout', key, '-out', cert]
    execFileSync('openssl', [...request, '-addext', `subjectAltName=${names}`], { stdio: 'ignore' })
    const sql = await sqlSession(mysql.url)
    await sql(`SET GLOBAL ssl_key = '${key}', GLOBAL ssl_cert = '${cert}', GLOBAL ssl_ca = '${cert}'`)
    await sql('ALTER INSTANCE RELOAD TLS')
    return readFileSync(cert)
  }

  function urlOf(user: string, password: string, database = 'millrace'): string {
    return `mysql://${user}:${encodeURIComponent(password)}@${new URL(mysql.url).host}/${database}`
  }

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'millrace-tls-'))
    const args = [
      '--max-allowed-packet=1M',
      '--innodb-flush-log-at-trx-commit=2',
      '--sql-mode=ANSI,NO_BACKSLASH_ESCAPES',
      '--default-time-zone=+07:00',
    ]
    mysql = await startMysql({ version: '8.0', args })
  })

  afterAll(async () => {
    await mysql?.stop()
    rmSync(folder, { recursive: true })
  })

  test('the grants in the manual are enough, and each is needed', async () => {
    const manual = readFileSync(new URL('../../docs/storage.md', import.meta.url), 'utf8')
    const grants = /^GRANT (.+) ON /m.exec(manual)![1].split(', ')
    const sql = await sqlSession(mysql.url)
    async function liveWith(user: string, rights: string[]): Promise<string> {
      await sql(`CREATE DATABASE ${user}`)
      await sql(`CREATE USER ${user} IDENTIFIED BY '${PASSWORD}'`)
      await sql(`GRANT ${rights.join(', ')} ON ${user}.* TO ${user}`)
      const backend = await startBackend({ url: urlOf(user, PASSWORD, user) })
      const [task, now] = [await own(backend), await backend.now()]
      await backend.swapSetting('id', undefined, '1')
      const commands = [await backend.addCommand({ ...task.claim, step: 's', punctuator: 'p', key: 'k' })]
      const rows = { put: [row('a', '1', '', now)] }
      await task.commit({ rows, blocks: [blockAt(now)], deadLetters: [deadLetter()], commands })
      await backend.prune(now + 9 * DAY_MS)
      await backend.release([task.claim])
      return `${(await backend.readBlocksAfter(ORDERS, 0, 9)).length} blocks`
    }
    expect(await liveWith('enough', grants)).toBe('0 blocks')
    for (const at of grants.keys()) {
      await expect(liveWith(`short${at}`, grants.toSpliced(at, 1)), grants[at]).rejects.toThrow(
        `GRANT ${grants.join(', ')}`,
      )
    }
  })

  test('a wrong password or database says what to do, and shows no password', async () => {
    for (const [url, advice] of [
      [urlOf('root', PASSWORD), 'Check the user and the percent-encoded password'],
      [urlOf('root', '', 'absent'), 'no database "absent". Create it'],
    ]) {
      const error = await startBackend({ url }).catch((error) => error)
      expect(error).toBeInstanceOf(ConfigError)
      expect(error.message).toContain(advice)
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2')
    }
  })

  test('one warning says that commits can be lost', async () => {
    const warnings: string[] = []
    const backend = await startBackend({ url: mysql.url }, 'shop', warningsInto(warnings))
    await backend.open()
    expect(warnings).toEqual([expect.stringContaining('innodb_flush_log_at_trx_commit')])
  })

  test("a checkpoint is split to fit the server's packets, and a row that cannot fit names the setting", async () => {
    const backend = await startBackend({ url: mysql.url })
    const task = await own(backend)
    const rows = Array.from({ length: 40 }, (_, at) => row(`${at}`, 'v'.repeat(100_000)))
    const blocks = rows.map((_, at) => blockAt(at + 1, randomBytes(100_000)))
    await task.commit({ rows: { put: rows }, blocks })
    expect(await backend.readRows(COUNTS, rows)).toHaveLength(40)
    expect(await backend.readBlocksAfter(ORDERS, 0, 99)).toHaveLength(40)
    const tooLarge = task.commit({ rows: { put: [row('a', 'v'.repeat(2 * MIB))] } })
    await expect(tooLarge).rejects.toThrow('max_allowed_packet to at least 3M')
  })

  test("TLS checks the certificate's authority and name", async () => {
    const open = (tls: true | object) => newBackend({ url: mysql.url, tls }).open()
    const refused = { name: 'ConfigError', code: 'MYSQL_TLS' }
    const named = await certify('DNS:localhost')
    await expect(open({ ca: named })).rejects.toMatchObject(refused)
    await expect(open({ ca: named, servername: 'db.example' })).rejects.toMatchObject(refused)
    await expect(open({ ca: named, servername: 'localhost' })).resolves.toBeUndefined()
    const numbered = await certify('IP:127.0.0.1')
    await expect(open(true)).rejects.toMatchObject(refused)
    await expect(open({ ca: numbered })).resolves.toBeUndefined()
    await expect(open({ rejectUnauthorized: false })).resolves.toBeUndefined()
  })

  test.each([false, { rejectUnauthorized: false }])('a crash is an outage that passes, with tls %j', async (tls) => {
    const backend = await startBackend({ url: mysql.url, tls })
    const task = await own(backend)
    await mysql.kill()
    await expect(task.commit()).rejects.toThrow(UnavailableError)
    await mysql.restart()
    expect(Math.abs((await backend.now()) - Date.now())).toBeLessThan(60_000)
  })
})
