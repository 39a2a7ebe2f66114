import { ConfigError } from '../core/errors.ts'
import { type AdminHost, readAdminHost } from '../runtime/admin/admin-host.ts'
import { connectServers } from '../runtime/admin/connect-servers.ts'
import { kafkaFromEnv, mysqlFromEnv } from '../runtime/server-variables.ts'
import { loadTopology } from './load-topology.ts'
import { withProgress } from './terminal.ts'

export interface AppChoice {
  readonly app?: string
  /** Kafka's client is slow to load, so only commands that need it ask for it. */
  readonly kafka?: boolean
  /** A module, for the one command that may need the topology's code. */
  readonly topology?: string
}

/** Runs `work` on the app that the variables, and `app` if there are several, pick out. */
export async function withApp<T>(
  { app: name, kafka, topology }: AppChoice,
  work: (host: AdminHost) => Promise<T>,
): Promise<T> {
  const { mysql, namespace } = mysqlFromEnv()
  const { listApps } = await import('../state/mysql/mysql-backend.ts')
  const apps = await listApps(mysql)
  const matching = apps.filter((app) => {
    const [own, within] = app.split('.').reverse()
    return within === namespace && (name === undefined || name === own || name === app)
  })
  if (matching.length !== 1) {
    throw new ConfigError(
      'WHICH_APP',
      `${matching.length} apps match MILLRACE_NAMESPACE and --app. The database holds: ${apps.join(', ') || 'none'}.`,
    )
  }
  const stages = topology === undefined ? undefined : (await loadTopology(topology)).stages
  const servers = await connectServers(matching[0], mysql, kafka ? kafkaFromEnv() : undefined)
  try {
    return await withProgress(async (onProgress) => work(await readAdminHost({ ...servers, onProgress }, stages)))
  } finally {
    await servers.close()
  }
}
