import { join } from 'node:path'
import { ConfigError, MillraceError } from 'millrace'
import { replaySample } from './sample.ts'
import { settingsFrom } from './settings.ts'

const SERVERS = ['KAFKA_BROKERS', 'MYSQL_URL']

async function start(): Promise<void> {
  const missing = SERVERS.filter((name) => !process.env[name]?.trim())
  if (missing.length === 0) {
    // This process becomes `millrace run`, so signals and the exit code need no passing on.
    const millrace = join(import.meta.dirname, '../../scripts/millrace')
    process.execve?.(millrace, [millrace, 'run', join(import.meta.dirname, 'topology.ts')], process.env)
  } else if (missing.length < SERVERS.length) {
    throw new ConfigError(
      'BAD_OPTION',
      `${missing[0]} is not set. Set both ${SERVERS.join(' and ')} to run against servers, or neither to replay a sample.`,
    )
  } else {
    console.log((await replaySample(settingsFrom(process.env))).join('\n'))
    console.log(`\nFor real servers, set ${SERVERS.join(' and ')}, or try: npm run demo`)
  }
}

try {
  await start()
} catch (error) {
  if (!(error instanceof MillraceError)) throw error
  console.error(`millrace: ${error.message} [${error.code}]`)
  process.exitCode = 1
}
