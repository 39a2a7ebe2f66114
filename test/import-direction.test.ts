import { spawnSync } from 'node:child_process'
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, relative } from 'node:path'
import { afterEach, beforeEach, expect, test } from 'vitest'

// Biome enforces the rules. It replaces a rule's options in each override instead of merging them, so biome.json
// repeats itself; these tests state each rule once and show that no override has lost a part of it.

const root = join(import.meta.dirname, '..')
const LAYERS = ['core', 'state', 'processors', 'topology', 'runtime', 'cli']
const HOMES = {
  mysql2: 'state/mysql/a.ts',
  'mysql2/promise': 'state/mysql/a.ts',
  '@platformatic/kafka': 'runtime/kafka/a.ts',
  'prom-client': 'runtime/metrics/a.ts',
  'node-cron': 'core/cron.ts',
}
const LIBRARY_FILES = [...new Set([...LAYERS.map((layer) => `${layer}/a.ts`), ...Object.values(HOMES)])]

let project: string
beforeEach(() => {
  project = mkdtempSync(join(tmpdir(), 'millrace-imports-'))
  for (const file of ['biome.json', '.gitignore', 'package.json']) copyFileSync(join(root, file), join(project, file))
})
afterEach(() => rmSync(project, { recursive: true }))

/** Gives each file its type imports, and returns those that `rule` refuses, each as `file: specifier`. */
function refused(rule: string, files: string[], importsOf: (file: string) => string[]): string[] {
  for (const file of files) {
    const lines = importsOf(file).map((specifier, index) => `import type { T as T${index} } from '${specifier}'\n`)
    mkdirSync(dirname(join(project, file)), { recursive: true })
    writeFileSync(join(project, file), lines.join(''))
  }
  const args = ['lint', '--reporter=github', '--max-diagnostics=none', '--colors=off']
  const { stdout } = spawnSync(join(root, 'node_modules/.bin/biome'), args, { cwd: project, encoding: 'utf8' })
  const errors = stdout.matchAll(new RegExp(`::error title=\\S+/${rule},file=(.+?),line=(\\d+)`, 'g'))
  return [...errors]
    .map(([, path, line]) => {
      const file = files.find((candidate) => `/${path}`.endsWith(`/${candidate}`))!
      return `${file}: ${importsOf(file)[Number(line) - 1]}`
    })
    .sort()
}

function pairs(files: string[], importsOf: (file: string) => string[]): string[] {
  return files.flatMap((file) => importsOf(file).map((specifier) => `${file}: ${specifier}`)).sort()
}

function pathFrom(file: string, target: string): string {
  const path = relative(dirname(file), target)
  return path.startsWith('.') ? path : `./${path}`
}

test('a layer imports only itself and the layers below it', () => {
  const folders = [...LAYERS, 'scripts', 'test', 'bench', 'examples']
  const into = (file: string, targets: string[]): string[] => targets.map((target) => pathFrom(file, `${target}/b.ts`))
  const above = (file: string): string[] => into(file, folders.slice(folders.indexOf(file.split('/')[0]!) + 1))
  expect(refused('noRestrictedImports', LIBRARY_FILES, (file) => into(file, folders))).toEqual(
    pairs(LIBRARY_FILES, above),
  )
})

test('only the CLI imports the entry points', () => {
  const entries = (file: string): string[] => ['millrace', pathFrom(file, 'index.ts'), pathFrom(file, 'testing.ts')]
  const belowCli = LIBRARY_FILES.filter((file) => !file.startsWith('cli/'))
  expect(refused('noRestrictedImports', LIBRARY_FILES, entries)).toEqual(pairs(belowCli, entries))
})

test('each client package is confined to one place in the library', () => {
  const files = [...LIBRARY_FILES, 'index.ts', 'testing.ts']
  const foreign = (file: string): string[] =>
    Object.entries(HOMES).flatMap(([name, home]) => (home === file ? [] : name))
  expect(refused('noRestrictedImports', files, () => Object.keys(HOMES))).toEqual(pairs(files, foreign))
})

test('examples import the library only by its name', () => {
  const files = ['examples/job/a.ts']
  const inside = ['index.ts', 'testing.ts', ...LAYERS.map((layer) => `${layer}/b.ts`)].map((path) => `../../${path}`)
  const allowed = ['millrace', 'millrace/testing', 'mysql2/promise', './b.ts', '../../scripts/services/kafka.ts']
  expect(refused('noRestrictedImports', files, () => [...inside, ...allowed])).toEqual(pairs(files, () => inside))
})

test('a cycle is refused, even one of types alone', () => {
  const files = ['core/a.ts', 'core/b.ts']
  const other = (file: string): string[] => [file === 'core/a.ts' ? './b.ts' : './a.ts']
  expect(refused('noImportCycles', files, other)).toEqual(pairs(files, other))
})
