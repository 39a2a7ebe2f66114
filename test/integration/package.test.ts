import { execFile } from 'node:child_process'
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { freePort } from '../../scripts/services/free-port.ts'

const ROOT = join(import.meta.dirname, '..', '..')
const TSCONFIG = {
  compilerOptions: {
    module: 'nodenext',
    strict: true,
    noEmit: true,
    allowImportingTsExtensions: true,
    types: ['node'],
  },
}
const USE = `
import { type App, createApp, optionsFromEnv } from 'millrace'
import { testDriver } from 'millrace/testing'
import transfers, { requests, slips } from './topology.ts'

const driver = await testDriver(transfers)
await driver.send(requests, { order: 'A1', warehouse: 'WH-1', quantity: 2 })
await driver.send(requests, { order: 'A2', warehouse: 'WH-1', quantity: 3 })
await driver.advance('6m')
console.log(JSON.stringify(driver.read(slips).map((slip) => slip.quantity)))

// @ts-expect-error A request needs more fields.
export const wrong = () => driver.send(requests, { order: 'A3' })
export const live = (): App => createApp(transfers, optionsFromEnv())
`

describe("the packed package, with the README's program in a project of its own", () => {
  let project: string

  async function run(command: string, args: string[], cwd = project, more = {}): Promise<string> {
    const env = { ...process.env, ...more }
    const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
      throw new Error(`${error.message}${error.stdout}`)
    })
    return stdout
  }

  const millrace = (args: string[], env = {}) => run('node_modules/.bin/millrace', args, project, env)

  beforeAll(async () => {
    project = await mkdtemp(join(tmpdir(), 'millrace-package-'))
    const [, program] = /```ts\n(.*?)```/s.exec(await readFile(join(ROOT, 'README.md'), 'utf8'))!
    const files = {
      'package.json': JSON.stringify({ type: 'module', private: true }),
      'tsconfig.json': JSON.stringify(TSCONFIG),
      'topology.ts': program,
      'use.ts': USE,
      'requests.ndjson': '{"order":"A1","warehouse":"WH-1","quantity":2}\n',
    }
    for (const [name, text] of Object.entries(files)) await writeFile(join(project, name), text)
    await run('npm', ['pack', '--pack-destination', project], ROOT)
    const wanted = [
      `./millrace-${manifest.version}.tgz`,
      `zod@${manifest.dependencies.zod}`,
      `@types/node@${manifest.devDependencies['@types/node']}`,
    ]
    await run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...wanted])
  })

  afterAll(() => rm(project, { recursive: true, force: true }))

  test('holds the build, and no tests or examples', async () => {
    const installed = join(project, 'node_modules', 'millrace')
    expect(await readdir(installed)).toEqual(expect.arrayContaining(['README.md', 'dist']))
    const files = await readdir(installed, { recursive: true })
    expect(files.filter((file) => /^(dist\/)?(test|examples|bench|scripts)\//.test(file))).toEqual([])
  })

  test('type-checks, its declarations included', async () => {
    expect(await run(join(ROOT, 'node_modules/.bin/tsc'), [])).toBe('')
  })

  test('runs under millrace/testing', async () => {
    expect(await run(process.execPath, ['use.ts'])).toBe('[5]\n')
  })

  test('has a bin that describes and replays', async () => {
    expect(await millrace(['describe', 'topology.ts'])).toContain('by-warehouse')
    expect(JSON.parse(await millrace(['replay', 'topology.ts', 'requests.ndjson']))).toMatchObject({
      topic: 'slips',
      key: 'WH-1',
      value: { quantity: 2 },
    })
  })

  test('has a bin that loads its server clients', async () => {
    const address = `127.0.0.1:${await freePort()}`
    const env = { KAFKA_BROKERS: address, MYSQL_URL: `mysql://app@${address}/db`, MILLRACE_HTTP_PORT: '0' }
    await expect(millrace(['run', 'topology.ts'], env)).rejects.toThrow(new RegExp(`millrace: .*MySQL.*${address}`))
  })
})
