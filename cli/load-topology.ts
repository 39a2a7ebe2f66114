import { existsSync, statSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { ConfigError } from '../core/errors.ts'
import type { Topology } from '../topology/topology.ts'

export const TOPOLOGY = 'a module whose default export is a topology'

/** For the mistakes that come of Node running TypeScript as it is. */
function remedyFor(error: unknown): string | undefined {
  const { code, url, message } = Object(error)
  if (code === 'ERR_MODULE_NOT_FOUND' || code === 'ERR_UNSUPPORTED_DIR_IMPORT')
    return url ? 'A relative import must name its file in full, with ".ts".' : 'Add it with "npm install".'
  if (/^(Cannot use import statement|Unexpected token 'export')/.test(message))
    return 'Set "type": "module" in package.json, or end the file\'s name in ".mts".'
  return undefined
}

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
  const exported: Record<string, unknown> = await import(pathToFileURL(path).href).catch((error) => {
    const remedy = remedyFor(error)
    throw remedy ? new ConfigError('BAD_FILE', `Cannot load ${path}: ${error.message}. ${remedy}`) : error
  })
  const found = isTopology(exported.default) ? [exported.default] : Object.values(exported).filter(isTopology)
  if (found.length === 1) return found[0]
  throw new ConfigError(
    'BAD_FILE',
    `${path} exports ${found.length} topologies. Mark the one to use: export default topology(...).`,
  )
}
