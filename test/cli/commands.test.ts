import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { millrace, WAREHOUSE } from './millrace.ts'

test('describe prints text or Mermaid', () => {
  expect(millrace(['describe', WAREHOUSE]).stdout).toMatch(/^Topology warehouse\n {2}Stage transfer-requests\n/)
  expect(millrace(['describe', WAREHOUSE, '--format', 'mermaid']).stdout).toMatch(/^flowchart TD\n/)
})

test.each([
  [['describe', WAREHOUSE, '--format', 'dot'], {}, /'dot'.*text, mermaid/],
  [['describe', 'missing.ts'], {}, /no topology file missing.ts/],
  [['describe', 'examples'], {}, /no topology file examples/],
  [['describe', 'examples/warehouse/totals.ts'], {}, /exports 0 topologies/],
  [['describe', WAREHOUSE], { WAREHOUSE_IDLE: 'soon' }, /WAREHOUSE_IDLE is 'soon': must be a duration/],
  [['replay', WAREHOUSE, 'missing.ndjson'], {}, /Cannot read missing.ndjson/],
  [['replay', 'package.json', WAREHOUSE], {}, /package.json is not a module.*The topology comes first/],
  [['replay', WAREHOUSE, '-', '--tiem', 'at'], {}, /unknown option '--tiem'/],
  [['run', WAREHOUSE], {}, /KAFKA_BROKERS is missing.*MYSQL_URL is missing/],
  [['run', WAREHOUSE], { MYSQL_URL: 'mysql://app:hunter2@db' }, /^(?!.*hunter2).*MYSQL_URL.*name of a database/s],
])('%j with %j fails with the cause and no stack', (args, env, cause) => {
  const outcome = millrace(args, '', env)
  expect(outcome).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(cause) })
  expect(outcome.stderr).not.toMatch(/^\s+at /m)
})

test('every command has an example, and all but run have --json', () => {
  const listed = (help) =>
    [...help.matchAll(/^ {2}([a-z][a-z-]+)(?: [[<]\S+)* {2}/gm)]
      .map(([, name]) => name)
      .filter((name) => name !== 'help')
  const leaves = (path) => {
    const { stdout } = millrace([...path, '--help'])
    return stdout.includes('[command]')
      ? listed(stdout.slice(stdout.indexOf('--help'))).flatMap((name) => leaves([...path, name]))
      : [[path.join(' '), stdout]]
  }
  const all = leaves([])
  expect(all.length).toBeGreaterThan(30)
  expect(all.filter(([name, help]) => !help.includes(`Example:\n  millrace ${name}`)).map(([name]) => name)).toEqual([])
  expect(all.filter(([, help]) => !help.includes('  --json')).map(([name]) => name)).toEqual(['run'])
}, 120_000)

test.each([
  ['module', "import './steps'", 'in full, with ".ts"'],
  ['module', "import 'not-installed'", 'Add it with "npm install"'],
  ['commonjs', "import 'node:fs'", 'Set "type": "module"'],
])('a topology in a %s package with %s is told what to change', (type, code, remedy) => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ type }))
  writeFileSync(join(folder, 'topology.ts'), code)
  expect(millrace(['describe', join(folder, 'topology.ts')]).stderr).toContain(remedy)
})
