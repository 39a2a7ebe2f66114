import { existsSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { ConfigError } from '../core/errors.ts'
import { isTopology, type Topology } from '../topology/topology.ts'

/** The file's default export, or else its only exported topology. */
export async function loadTopology(path: string): Promise<Topology> {
  if (!existsSync(path)) throw new ConfigError('BAD_FILE', `There is no topology file ${path}.`)
  const exported: Record<string, unknown> = await import(pathToFileURL(path).href)
  const found = isTopology(exported.default) ? [exported.default] : Object.values(exported).filter(isTopology)
  if (found.length === 1) return found[0]
  throw new ConfigError(
    'BAD_FILE',
    `${path} exports ${found.length} topologies. Mark the one to use: export default topology(...).`,
  )
}
