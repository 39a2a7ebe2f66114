import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { transferRequest } from '../examples/warehouse/request.ts'
import { traffic } from '../examples/warehouse/traffic.ts'

function start(env: Record<string, string> = {}) {
  return spawnSync('scripts/with-node', ['examples/warehouse/start.ts'], {
    cwd: join(import.meta.dirname, '..'),
    env: { PATH: process.env.PATH, ...env },
    encoding: 'utf8',
  })
}

test('generated traffic is valid, and depends only on its seed', () => {
  const take = (seed: string) => [...traffic({ seed, meanGapMs: 100 }).take(500)]
  expect(take('a')).toEqual(take('a'))
  expect(take('a')).not.toEqual(take('b'))
  for (const { request } of take('a')) expect(transferRequest.parse(request)).toEqual(request)
})

test('with no servers, npm start shows batches and a summary that agrees with them', () => {
  const { status, stdout } = start()
  const sizes = [...stdout.matchAll(/ orders (\d+) /g)].map(([, count]) => Number(count))
  expect(status).toBe(0)
  expect(stdout).toMatch(/ idle .*\n(.*\n)*.* max-wait /)
  expect(stdout).toMatch(/Orders in: +2\d\d\n/)
  expect(stdout).toContain(`${sizes.length}, carrying ${sizes.reduce((sum, size) => sum + size)} orders`)
})

test.for([
  [{ KAFKA_BROKERS: 'kafka.invalid:9092' }, 'MYSQL_URL is not set'],
  [{ MYSQL_URL: 'mysql://db.invalid/app' }, 'KAFKA_BROKERS is not set'],
  [{ WAREHOUSE_IDLE: 'soon' }, 'WAREHOUSE_IDLE'],
] as const)('npm start refuses %o', ([env, message]) => {
  expect(start(env)).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining(message) })
})
