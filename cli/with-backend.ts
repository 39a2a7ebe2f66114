import { ConfigError } from '../core/errors.ts'
import { silentLogger } from '../core/logger.ts'
import { optionsFromEnv } from '../runtime/environment.ts'
import type { Backend } from '../state/backend.ts'

/** Runs `work` on the state of the app that the variables, and `name` if there are several, pick out. */
export async function withBackend<T>(name: string | undefined, work: (backend: Backend) => Promise<T>): Promise<T> {
  const { mysql, namespace } = optionsFromEnv()
  const { createMysqlBackend, listApps } = await import('../state/mysql/mysql-backend.ts')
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
  const backend = createMysqlBackend(matching[0], { ...mysql, migrate: 'verify' }, silentLogger)
  try {
    await backend.open()
    return await work(backend)
  } finally {
    await backend.close()
  }
}
