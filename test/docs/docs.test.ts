import { spawnSync } from 'node:child_process'
import { existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { NEIGHBOURS, PRELUDES } from './preludes.ts'

const ROOT = join(import.meta.dirname, '../..')
const PAGES = globSync(['README.md', 'docs/*.md'], { cwd: ROOT })
const read = (path) => readFileSync(join(ROOT, path), 'utf8')

test('every block of TypeScript compiles', () => {
  // Within the checkout, where `millrace` and its dependencies resolve.
  mkdirSync(join(ROOT, '.tools'), { recursive: true })
  const folder = mkdtempSync(join(ROOT, '.tools', 'docs-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const blocks = PAGES.flatMap((path) =>
    [...read(path).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], at) => {
      const page = basename(path, '.md')
      const name = /^\/\/ (\S+\.ts)\b/.exec(code)?.[1] ?? `${at + 1}.ts`
      return [`${page}/${name}`, [code, ...(PRELUDES[`${page} ${at + 1}`] ?? [])].join(';\n')]
    }),
  )
  const tsconfig = JSON.stringify({ extends: '../../tsconfig.json', include: ['*/*.ts'] })
  for (const [name, text] of [...blocks, ...Object.entries(NEIGHBOURS), ['tsconfig.json', tsconfig]]) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  expect(blocks.length).toBeGreaterThan(20)
  const tsc = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), { cwd: folder, encoding: 'utf8' })
  expect([tsc.stdout, tsc.status]).toEqual(['', 0])
}, 120_000)

test.each([
  ['docs/tutorial.md', 'template/topology.ts'],
  ['docs/tutorial.md', 'template/topology.test.ts'],
  ['docs/embedding.md', 'examples/service/server.ts'],
  ['docs/windows.md', 'examples/manual/sales.ts'],
  ['docs/topologies.md', 'template/topology.ts'],
  ['docs/processors.md', 'examples/manual/silence.ts'],
  ['docs/processors.md', 'examples/manual/dedupe.ts'],
])('%s shows %s as it is', (page, file) => {
  expect(read(page)).toContain(read(file))
})

test('every link leads to a file, and to a heading in it', () => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page
        return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor))
      })
      .map(([link]) => `${page}: ${link}`),
  )
  expect(broken).toEqual([])
})

test('every code that is thrown is explained, and no other', () => {
  const source = globSync('{core,state,processors,topology,runtime,cli}/**/*.ts', { cwd: ROOT }).map(read).join()
  const thrown = [...source.matchAll(/Error\(\s*'([A-Z_\d]+)'/g)].map(([, code]) => code)
  const explained = read('docs/errors.md') + read('docs/guarantees.md')
  expect(thrown.length).toBeGreaterThan(100)
  expect(thrown.filter((code) => !explained.includes(`\`${code}\``))).toEqual([])
  const listed = [...read('docs/errors.md').matchAll(/`([A-Z][A-Z_\d]+)`/g)].map(([, code]) => code)
  expect(listed.filter((code) => !source.includes(code))).toEqual([])
})
