import { ConfigError } from '../core/errors.ts'
import type { Servers } from '../runtime/admin/admin-host.ts'
import { connectServers } from '../runtime/admin/connect-servers.ts'
import { optionsFromEnv } from '../runtime/environment.ts'

/** Runs `work` on the servers of the app that the variables, and `name` if there are several, pick out. */
export async function withApp<T>(name: string | undefined, work: (servers: Servers) => Promise<T>): Promise<T> {
  const { mysql, kafka, namespace } = optionsFromEnv()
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
  const servers = await connectServers(matching[0], mysql, kafka)
  try {
    return await work(servers)
  } finally {
    await servers.close()
  }
}
