import { existsSync, lstatSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, relative, sep } from 'node:path'
import { z } from 'zod'
import { ConfigError, messageOf } from '../core/errors.ts'
import { decodeDocument } from '../core/serde.ts'
import type { SharedOptions } from './shared-options.ts'
import { print } from './terminal.ts'

const MANIFEST = 'package.json'
const require = createRequire(import.meta.url)
const own = require('millrace/package.json')
const ROOT = dirname(require.resolve('millrace/package.json'))

const SCRIPTS = {
  test: 'vitest run',
  check: 'tsc',
  replay: 'millrace replay topology.ts sample.ndjson --time at',
  start: 'millrace run topology.ts',
}
/** What `npm init` puts there. */
const NO_TEST = 'echo "Error: no test specified" && exit 1'
const TSCONFIG = {
  compilerOptions: {
    target: 'esnext',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    noEmit: true,
    allowImportingTsExtensions: true,
    erasableSyntaxOnly: true,
    verbatimModuleSyntax: true,
    skipLibCheck: true,
  },
}
const DEPENDENCY_FIELDS = ['dependencies', 'devDependencies', 'optionalDependencies', 'peerDependencies'] as const

const names = z.record(z.string(), z.string()).optional()
const manifestShape = z.looseObject({
  type: z.string().optional(),
  scripts: names,
  dependencies: names,
  devDependencies: names,
  optionalDependencies: names,
  peerDependencies: names,
})
type Manifest = z.output<typeof manifestShape>

interface Outcome {
  readonly written: string[]
  /** The user's own files and scripts, which have a name that the project would use. */
  readonly kept: string[]
}

/** A link to nowhere counts. */
function isTaken(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined
}

function readManifest(): { manifest: Manifest; text: string } {
  if (!isTaken(MANIFEST)) return { manifest: { private: true }, text: '' }
  try {
    const text = decodeDocument(readFileSync(MANIFEST))
    const manifest = JSON.parse(text)
    const { error } = manifestShape.safeParse(manifest)
    if (error) throw new Error(z.prettifyError(error))
    return { manifest, text }
  } catch (error) {
    throw new ConfigError('BAD_FILE', `Nothing was written, since ${MANIFEST} cannot be read: ${messageOf(error)}`)
  }
}

/** Whether making the package a module could change how the user's files are run. One with no extension may be a script. */
function hasScripts(folder: string): boolean {
  return readdirSync(folder, { withFileTypes: true }).some((entry) =>
    entry.isDirectory()
      ? !/^(node_modules|\.git)$/.test(entry.name) && hasScripts(join(folder, entry.name))
      : /\.[jt]sx?$|^[^.]*[a-z][^.]*$/.test(entry.name),
  )
}

/** Millrace is not on npm, so a version alone would fetch nothing, or a stranger's package. */
function runningCopy(): string {
  // A copy in some node_modules, such as npx's cache, may go at any time.
  if (!ROOT.split(sep).includes('node_modules')) return `file:${relative('.', ROOT)}`
  throw new ConfigError(
    'NOT_INSTALLED',
    'Nothing was written. First run "npm install" with the tarball or git URL of Millrace.',
  )
}

function completed(manifest: Manifest, isModule: boolean, extension: string, { kept }: Outcome): Manifest {
  const has = (name: string): boolean => DEPENDENCY_FIELDS.some((field) => manifest[field]?.[name] !== undefined)
  const lacking = (versions: Record<string, string>, ...wanted: string[]): Record<string, string> =>
    Object.fromEntries(wanted.filter((name) => !has(name)).map((name) => [name, versions[name]]))
  const scripts = { ...manifest.scripts }
  for (const [name, line] of Object.entries(SCRIPTS)) {
    const script = line.replace('.ts', extension)
    // npm starts server.js unless told otherwise.
    if (name === 'start' && existsSync('server.js')) kept.push(`way to start, in place of: ${script}`)
    else if (scripts[name] === undefined || scripts[name] === NO_TEST) scripts[name] = script
    else if (scripts[name] !== script) kept.push(`script "${name}", in place of: ${script}`)
  }
  return {
    ...manifest,
    ...(isModule && { type: 'module' }),
    scripts,
    dependencies: {
      ...manifest.dependencies,
      ...(!has('millrace') && { millrace: runningCopy() }),
      ...lacking(own.dependencies, 'zod'),
    },
    devDependencies: {
      ...manifest.devDependencies,
      ...lacking(own.devDependencies, '@types/node', 'typescript', 'vitest'),
    },
  }
}

function projectFiles(extension: string, { scripts }: Manifest): Record<string, string> {
  const template = (name: string): string => readFileSync(join(ROOT, 'template', name), 'utf8')
  const topology = `topology${extension}`
  // The test is of our topology, and would fail on the user's, or under another runner.
  const isOurs = !existsSync(topology) || readFileSync(topology, 'utf8') === template('topology.ts')
  return {
    [topology]: template('topology.ts'),
    ...(isOurs &&
      scripts?.test.includes('vitest') && {
        [`topology.test${extension}`]: template('topology.test.ts').replace('topology.ts', topology),
      }),
    'sample.ndjson': template('sample.ndjson'),
    'tsconfig.json': `${JSON.stringify(TSCONFIG, undefined, 2)}\n`,
    '.gitignore': 'node_modules/\n',
  }
}

export async function initCommand({ json }: SharedOptions): Promise<void> {
  const { manifest, text } = readManifest()
  const isModule = manifest.type === 'module' || !hasScripts('.')
  const extension = isModule ? '.ts' : '.mts'
  const outcome: Outcome = { written: [], kept: [] }
  const indent = /^[ \t]+/m.exec(text)?.[0] ?? 2
  const full = completed(manifest, isModule, extension, outcome)
  const merged = `${JSON.stringify(full, undefined, indent)}\n`

  for (const [name, content] of Object.entries(projectFiles(extension, full))) {
    if (isTaken(name)) outcome.kept.push(name)
    else {
      writeFileSync(name, content, { flag: 'wx' })
      outcome.written.push(name)
    }
  }
  const saved = text.includes('\r\n') ? merged.replaceAll('\n', '\r\n') : merged
  if (saved !== text) {
    writeFileSync(MANIFEST, saved)
    outcome.written.push(MANIFEST)
  }
  await print(
    json
      ? [JSON.stringify(outcome)]
      : [
          ...outcome.written.map((name) => `Wrote ${name}`),
          ...outcome.kept.map((name) => `Kept your ${name}`),
          ...(isModule && manifest.type === 'commonjs' ? ['Set "type" to "module", since there was no code yet'] : []),
          'Next: npm install && npm test, then npm run replay',
        ],
  )
}
