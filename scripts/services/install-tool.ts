import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'

const root = join(import.meta.dirname, '..', '..')

/** A program is missing and could not be installed. A server that is installed but does not start is a plain error. */
export class ToolUnavailableError extends Error {
  override readonly name = 'ToolUnavailableError'
}

/** Installs into `.tools/NAME` unless that is done, and returns the folder. `scripts/install` explains `spec`. */
export async function installTool(
  source: 'conda' | 'kafka' | 'maven' | 'debian',
  name: string,
  spec: string,
): Promise<string> {
  const folder = join(root, '.tools', name)
  if (existsSync(join(folder, '.installed'))) return folder

  const installer = spawn(join(root, 'scripts', 'install'), [source, name, spec], {
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  let output = ''
  installer.stderr.setEncoding('utf8').on('data', (text: string) => {
    output += text
    process.stderr.write(text)
  })
  const [code] = await once(installer, 'close')
  if (code !== 0) throw new ToolUnavailableError(`Installing ${name} failed:\n${output.trim().slice(-2000)}`)
  return folder
}

export function onPath(program: string): string | undefined {
  const folders = process.env.PATH?.split(delimiter) ?? []
  return folders.map((folder) => resolve(folder, program)).find(existsSync)
}
