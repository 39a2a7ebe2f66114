import { join } from 'node:path'
import { createConnection } from 'mysql2/promise'
import { freePort } from './free-port.ts'
import { installTool } from './install-tool.ts'
import { type Server, startServer } from './server.ts'
import { Workspace } from './workspace.ts'

export interface MysqlOptions {
  /** A version of conda-forge's `mysql-server`. Default 8.4. */
  readonly version?: string
  /** More arguments for `mysqld`, such as `--innodb-buffer-pool-size=2G`. */
  readonly args?: readonly string[]
}

export interface MysqlService extends Server {
  /** Of an empty database, as `root` with no password. */
  readonly url: string
  /** Ends the server and removes its data. */
  stop(): Promise<void>
}

/** Starts MySQL on loopback, installing it on first use. The binary log and flush settings keep their durable defaults. */
export async function startMysql({ version = '8.4', args = [] }: MysqlOptions = {}): Promise<MysqlService> {
  const mysqld = join(await installTool('conda', `mysql-${version}`, `mysql-server=${version}`), 'bin', 'mysqld')
  const port = await freePort()
  const serverUrl = `mysql://root@127.0.0.1:${port}`
  const workspace = new Workspace('mysql')
  const common = [
    '--no-defaults',
    // mysqld refuses to run as root unless told to.
    ...(process.getuid?.() === 0 ? ['--user=root'] : []),
    `--datadir=${join(workspace.folder, 'data')}`,
    `--tmpdir=${workspace.folder}`,
    // MySQL's own defaults. conda-forge's build has utf8mb3, which cannot hold an emoji.
    '--character-set-server=utf8mb4',
    '--collation-server=utf8mb4_0900_ai_ci',
  ]
  // The socket's path is relative to the data folder, as a full one could exceed the limit of about 100 bytes.
  const network = [`--port=${port}`, '--bind-address=127.0.0.1', '--socket=mysql.sock', '--mysqlx=OFF']

  try {
    await workspace.run('mysql', mysqld, [...common, '--initialize-insecure', ...args])
    const server = await startServer(
      () => workspace.start('mysql', mysqld, [...common, ...network, ...args]),
      () => runSql(serverUrl, 'SELECT 1'),
    )
    await runSql(serverUrl, 'CREATE DATABASE millrace')
    return Object.assign(server, { url: `${serverUrl}/millrace`, stop: () => workspace.close() })
  } catch (error) {
    await workspace.close()
    throw error
  }
}

/** Runs one statement on a connection of its own. */
export async function runSql(url: string, sql: string): Promise<void> {
  const connection = await createConnection(url)
  try {
    await connection.query(sql)
  } finally {
    await connection.end()
  }
}
