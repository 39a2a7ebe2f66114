import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { installTool, onPath } from './install-tool.ts'

export interface Chromium {
  readonly program: string
  /** What it needs beyond the caller's variables. */
  readonly env: Record<string, string>
}

/** Finds Chromium on PATH, or else unpacks Debian's headless build. Starts nothing. */
export async function findChromium(): Promise<Chromium> {
  const found = ['chromium-headless-shell', 'chromium', 'google-chrome'].map(onPath).find(Boolean)
  if (found) return { program: found, env: {} }
  const lib = join(await installTool('debian', 'chromium', 'chromium-headless-shell'), 'usr', 'lib')
  const folders = readdirSync(lib)
    .filter((name) => name.includes('-linux-'))
    .flatMap((name) => [join(lib, name), join(lib, name, 'pulseaudio')])
  return { program: join(lib, 'chromium', 'chromium-headless-shell'), env: { LD_LIBRARY_PATH: folders.join(':') } }
}
