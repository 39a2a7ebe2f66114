import { execFile, spawn } from 'node:child_process'
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { ROOT } from '../support/deployment.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

const TARBALL = `./millrace-${manifest.version}.tgz`
const USE = `
import { type App, createApp, optionsFromEnv } from 'millrace'
import { testDriver } from 'millrace/testing'
import transfers, { requests, slips } from './own.ts'

const driver = await testDriver(transfers)
await driver.send(requests, { order: 'A1', warehouse: 'WH-1', quantity: 2 })
await driver.send(requests, { order: 'A2', warehouse: 'WH-1', quantity: 3 })
await driver.advance('6m')
console.log(JSON.stringify(driver.read(slips).map((slip) => slip.quantity)))

// @ts-expect-error A request needs more fields.
export const wrong = () => driver.send(requests, { order: 'A3' })
export const live = (): App => createApp(transfers, optionsFromEnv())
`
const NO_CLIENTS = `
import { registerHooks } from 'node:module'
registerHooks({
  resolve(specifier, context, next) {
    if (/^(mysql2|@platformatic)/.test(specifier)) throw new Error('Loaded ' + specifier)
    return next(specifier, context)
  },
})
`

describe('the packed package, in a project that init has written', () => {
  let project: string
  let program: string

  async function run(command: string, args: string[], cwd = project): Promise<string> {
    const { stdout } = await promisify(execFile)(command, args, { cwd }).catch((error) => {
      throw new Error(`${error.message}${error.stdout}`)
    })
    return stdout
  }

  const millrace = (...args: string[]) => run('node_modules/.bin/millrace', args)
  const install = (...args: string[]) => run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...args])
  const tool = (name: string, ...args: string[]) => run(join(ROOT, 'node_modules/.bin', name), args)

  beforeAll(async () => {
    project = await mkdtemp(join(tmpdir(), 'millrace-package-'))
    await run('npm', ['pack', '--pack-destination', project], ROOT)
    await run('npm', ['init', '-y'])
    await install(TARBALL)
    await millrace('init')
    await install()
    program = /```ts\n(.*?)```/s.exec(await readFile(join(ROOT, 'README.md'), 'utf8'))![1]
    const files = {
      'own.ts': program,
      'use.ts': USE,
      'no-clients.js': NO_CLIENTS,
      'requests.ndjson': '{"order":"A1","warehouse":"WH-1","quantity":2}\n',
    }
    for (const [name, text] of Object.entries(files)) await writeFile(join(project, name), text)
  }, 400_000)

  afterAll(() => rm(project, { recursive: true, force: true }))

  test('holds the build and the licence, and no tests or examples', async () => {
    const installed = join(project, 'node_modules', 'millrace')
    expect(await readdir(installed)).toEqual(expect.arrayContaining(['README.md', 'LICENSE', 'CHANGELOG.md', 'dist']))
    const files = await readdir(installed, { recursive: true })
    expect(files.filter((file) => /^(dist\/)?(test|examples|bench|scripts)\//.test(file))).toEqual([])
    expect(JSON.parse(await readFile(join(project, 'package.json'), 'utf8')).dependencies.millrace).toBe(
      `file:${TARBALL.slice(2)}`,
    )
  })

  test('passes publint and attw', async () => {
    expect(await tool('publint', 'run', TARBALL, '--strict')).toContain('All good')
    expect(await tool('attw', TARBALL, '--profile', 'esm-only', '--format', 'ascii')).toContain('millrace/avro')
  })

  test("passes init's own test, and replays its sample", async () => {
    expect(await run('npm', ['test', '--', '--no-color'])).toContain('1 passed')
    expect((await run('npm', ['run', '--silent', 'replay'])).match(/"cents":\d+/g).sort()).toEqual([
      '"cents":350',
      '"cents":475',
      '"cents":900',
    ])
  })

  test("type-checks with the README's program, its declarations included", async () => {
    expect(await run('node_modules/.bin/tsc', ['--skipLibCheck', 'false'])).toBe('')
  })

  test('runs that program on the test driver, and loads no Kafka or MySQL client for it', async () => {
    expect(await run(process.execPath, ['--import', './no-clients.js', 'use.ts'])).toBe('[5]\n')
  })

  test('describes and replays it', async () => {
    expect(await millrace('describe', 'own.ts')).toContain('by-warehouse')
    expect(JSON.parse(await millrace('replay', 'own.ts', 'requests.ndjson'))).toMatchObject({
      topic: 'slips',
      key: 'WH-1',
      value: { quantity: 2 },
    })
  })

  test.skipIf(!kafkaBrokers || !mysqlUrl)('runs it on Kafka and MySQL', async (context) => {
    const scene = await Scene.create(context)
    const live = program
      .replace("'requests'", `'${scene.input.name}'`)
      .replace("topic('slips'", `topic('${scene.output.name}'`)
    await writeFile(join(project, 'live.ts'), live.replace("'5m'", "'1s'"))
    await scene.send([2, 3].map((quantity) => ({ order: `A${quantity}`, warehouse: 'WH-1', quantity })))
    const env = { PATH: process.env.PATH, ...scene.env }
    const child = spawn('node_modules/.bin/millrace', ['run', 'live.ts'], { cwd: project, env })
    context.onTestFinished(() => void child.kill('SIGKILL'))
    child.stderr.on('data', (line) => scene.log.push(String(line)))
    await scene.expectOutputs([{ id: expect.any(String), quantity: 5 }])
  })
})
