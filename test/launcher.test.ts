import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { afterEach, beforeEach, expect, test } from 'vitest'

// The real scripts run in a scratch checkout, on a PATH that holds stand-ins for node, npm and micromamba.

const SYSTEM_PROGRAMS = ['readlink', 'mkdir', 'rm', 'cp', 'cat', 'sleep', 'flock', 'perl']

let home: string
let checkout: string

function script(path: string, body: string): void {
  fs.writeFileSync(join(home, path), `#!/bin/sh\n${body}\n`, { mode: 0o755 })
}

function fakeNode(path: string, version: string): void {
  script(path, `[ "$1" = --version ] && echo ${version} && exit\nprintf '%s|' ${version} "$PWD" "$@"; cat`)
}

async function launch(...args: string[]): Promise<{ code: number; stdout: string; stderr: string }> {
  const child = spawn(join(home, 'bin/millrace'), args, { cwd: home, env: { HOME: home, PATH: join(home, 'bin') } })
  // A launcher that refuses to start has closed its input.
  child.stdin.on('error', () => {}).end('input')
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
  return { code, stdout, stderr }
}

function installs(): string[] {
  return fs.readFileSync(join(home, 'installs'), 'utf8').trim().split('\n')
}

beforeEach(() => {
  home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'millrace-launcher-')))
  checkout = join(home, 'my checkout')
  fs.cpSync(join(dirname(import.meta.dirname), 'scripts'), join(checkout, 'scripts'), { recursive: true })
  fs.writeFileSync(join(checkout, 'package-lock.json'), '{}')
  fs.mkdirSync(join(home, 'bin'))
  fs.symlinkSync(join(checkout, 'scripts/millrace'), join(home, 'bin/millrace'))
  const found = execFileSync('sh', ['-c', 'for name; do command -v "$name" || :; done', 'sh', ...SYSTEM_PROGRAMS])
  for (const path of found.toString().trim().split('\n'))
    fs.symlinkSync(path, join(home, 'bin', path.split('/').pop()!))

  fakeNode('bin/node', 'v20.20.2')
  fakeNode('conda-node', 'v24.99.0')
  const noisy = (name: string): string => `cat; echo chatter; echo ${name} >>"$HOME/installs"; sleep 0.05`
  script('bin/npm', `${noisy('npm')}; mkdir -p node_modules; : >node_modules/.package-lock.json`)
  script('bin/micromamba', `${noisy('node')}; mkdir -p "$5/bin"; cp "$HOME/conda-node" "$5/bin/node"`)
})
afterEach(() => fs.rmSync(home, { recursive: true }))

test('arguments, folder, input and output are untouched by set-up', async () => {
  expect(await launch('a b', '')).toMatchObject({
    code: 0,
    stdout: `v24.99.0|${home}|--conditions=millrace-source|${checkout}/cli/main.ts|a b||input`,
  })
})

test.each(['v22.22.0', 'v22.30.1', 'v24.6.0', 'v24.16.0', 'v26.0.0'])('Node %s on PATH is used', async (version) => {
  fakeNode('bin/node', version)
  expect((await launch()).stdout).toContain(version)
})

test.each(['v8.17.0', 'v22.3.0', 'v22.21.1', 'v23.11.0', 'v24.5.0'])('Node %s is passed over', async (version) => {
  fakeNode('bin/node', version)
  expect((await launch()).stdout).toContain('v24.99.0')
})

test('without micromamba, it says what to install', async () => {
  fs.rmSync(join(home, 'bin/micromamba'))
  expect(await launch()).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/v20\.20\.2.*Install Node 26/s) })
})

test.each(['flock', 'perl'])('launchers that start together install once, locking with %s', async (locker) => {
  if (locker === 'perl') fs.rmSync(join(home, 'bin/flock'), { force: true })
  const results = await Promise.all([launch(), launch(), launch(), launch()])
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0])
  expect(installs()).toEqual(['node', 'npm'])
})

test('an interrupted set-up is redone', async () => {
  const working = fs.readFileSync(join(home, 'bin/micromamba'))
  script('bin/micromamba', 'mkdir -p "$5/bin"; : >"$5/bin/node"; kill -9 $PPID')
  expect((await launch()).code).not.toBe(0)
  fs.writeFileSync(join(home, 'bin/micromamba'), working)
  expect((await launch()).stdout).toContain('v24.99.0')
})

test('dependencies are installed again only when the lock file has changed', async () => {
  await launch()
  expect((await launch()).stderr).toBe('')
  fs.utimesSync(join(checkout, 'node_modules/.package-lock.json'), 0, 0)
  await launch()
  expect(installs()).toEqual(['node', 'npm', 'npm'])
})
