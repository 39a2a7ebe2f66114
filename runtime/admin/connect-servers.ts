import { type Logger, silentLogger } from '../../core/logger.ts'
import type { MysqlOptions } from '../../state/mysql/mysql-options.ts'
import type { KafkaOptions } from '../kafka/kafka-options.ts'
import { ServerClock } from '../server-clock.ts'
import type { Servers } from './admin-host.ts'

export interface ConnectedServers extends Servers {
  close(): Promise<void>
}

/** For a process that is no instance of the app. It changes no table's definition. */
export async function connectServers(
  app: string,
  mysql: MysqlOptions,
  kafka?: KafkaOptions,
  logger: Logger = silentLogger,
): Promise<ConnectedServers> {
  const { createMysqlBackend } = await import('../../state/mysql/mysql-backend.ts')
  const backend = createMysqlBackend(app, { ...mysql, migrate: 'verify' }, logger)
  const transport = kafka && (await import('../kafka/kafka-transport.ts')).createKafkaTransport(kafka, logger)
  const clock = new ServerClock(() => backend.now())
  const close = async (): Promise<void> => void (await Promise.all([backend.close(), transport?.close()]))
  try {
    await backend.open()
    await clock.sync()
  } catch (error) {
    await close()
    throw error
  }
  return { app, backend, transport, clock, close }
}
