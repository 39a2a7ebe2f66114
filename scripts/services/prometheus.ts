import { join } from 'node:path'
import { installTool, onPath } from './install-tool.ts'

/** Paths of the two programs. */
export interface Prometheus {
  readonly server: string
  readonly promtool: string
}

/** Finds Prometheus on PATH, or else unpacks Debian's package. Starts nothing. */
export async function findPrometheus(): Promise<Prometheus> {
  const server = onPath('prometheus')
  const promtool = onPath('promtool')
  if (server && promtool) return { server, promtool }
  const bin = join(await installTool('debian', 'prometheus', 'prometheus'), 'usr', 'bin')
  return { server: join(bin, 'prometheus'), promtool: join(bin, 'promtool') }
}
