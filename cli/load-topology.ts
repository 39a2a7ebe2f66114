import { existsSync, statSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { ConfigError } from '../core/errors.ts'
import type { Topology } from '../topology/topology.ts'

export const TOPOLOGY = 'a module whose default export is a topology'

/** The file's default export, or else its only exported topology. */
export async function loadTopology(path: string): Promise<Topology> {
  if (!existsSync(path) || !statSync(path).isFile())
    throw new ConfigError('BAD_FILE', `There is no topology file ${path}.`)
  if (!/\.[cm]?[jt]sx?$/.test(path)) {
    throw new ConfigError(
      'BAD_FILE',
      `${path} is not a module (.ts or .js). The topology comes first in the arguments.`,
    )
  }
  // Loaded late, so that commands that need no topology start sooner.
  const { isTopology } = await import('../topology/topology.ts')
  const exported: Record<string, unknown> = await import(pathToFileURL(path).href)
  const found = isTopology(exported.default) ? [exported.default] : Object.values(exported).filter(isTopology)
  if (found.length === 1) return found[0]
  throw new ConfigError(
    'BAD_FILE',
    `${path} exports ${found.length} topologies. Mark the one to use: export default topology(...).`,
  )
}
