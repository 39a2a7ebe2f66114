import { spawnSync } from 'node:child_process'
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'

function initIn(files) {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-init-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  const init = () =>
    spawnSync(join(import.meta.dirname, '../../scripts/millrace'), ['init'], { cwd: folder, encoding: 'utf8' })
  const read = () =>
    Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]))
  return { ...init(), files: read(), again: () => ({ ...init(), files: read() }) }
}

test('an empty folder gets a project on this copy of Millrace, and a second run changes nothing', () => {
  const { files, again } = initIn({})
  expect(Object.keys(files).join(' ')).toBe(
    '.gitignore package.json sample.ndjson topology.test.ts topology.ts tsconfig.json',
  )
  expect(JSON.parse(files['package.json'])).toMatchObject({
    type: 'module',
    dependencies: { millrace: expect.stringMatching(/^file:/) },
  })
  expect(again()).toMatchObject({ status: 0, files, stdout: expect.not.stringContaining('Wrote') })
})

test("the user's files, scripts, versions, module type and line endings stay", () => {
  const manifest = {
    scripts: { test: 'vitest --coverage' },
    devDependencies: { millrace: 'git+file:///millrace', zod: '4.0.0' },
  }
  const own = { 'server.js': 'require("x")', 'tsconfig.json': '{}', '.gitignore': 'out' }
  const saved = `\ufeff${JSON.stringify(manifest, null, '\t').replaceAll('\n', '\r\n')}`
  const { files, stdout } = initIn({ ...own, 'package.json': saved })
  const merged = JSON.parse(files['package.json'])
  expect(files).toMatchObject({ ...own, 'topology.test.mts': expect.stringContaining("'./topology.mts'") })
  expect(merged).toMatchObject({ ...manifest, scripts: { replay: expect.stringContaining('topology.mts') } })
  expect(merged.scripts).not.toHaveProperty('start')
  expect([merged.type, merged.dependencies]).toEqual([undefined, {}])
  expect(files['package.json']).toContain('\r\n\t"scripts"')
  expect(stdout).toContain('Kept your script "test", in place of: vitest run')
})

test("the user's own topology gets no test that it would fail", () => {
  const { files } = initIn({ 'package.json': '{"type":"module"}', 'topology.ts': '// mine' })
  expect(files['topology.ts']).toBe('// mine')
  expect(files).not.toHaveProperty(['topology.test.ts'])
})

test('a script with no extension keeps its module type, and another runner gets no test', () => {
  const { files } = initIn({
    'package.json': '{"type":"commonjs","scripts":{"test":"node --test"}}',
    tool: '#!/usr/bin/env node',
  })
  expect(JSON.parse(files['package.json']).type).toBe('commonjs')
  expect(Object.keys(files).filter((name) => name.startsWith('topology'))).toEqual(['topology.mts'])
})

test.each(['{"name":', '[]', '{"scripts":"test"}'])('nothing is written beside a package.json of %s', (text) => {
  const { status, stderr, files } = initIn({ 'package.json': text })
  expect([status, files]).toEqual([1, { 'package.json': text }])
  expect(stderr).toContain('package.json cannot be read')
})
