import type { ResultSetHeader } from 'mysql2'
import type { Command, NewCommand, TaskCheckpoint } from '../backend.ts'
import type { Pool } from './pool.ts'
import { deleteByKey, forList, insert, literal, tuple } from './sql.ts'

export async function addCommand(pool: Pool, app: string, command: NewCommand): Promise<number> {
  const [result] = await pool.run(insert('millrace_commands', 'app, command', [tuple(app, JSON.stringify(command))]))
  return (result as ResultSetHeader).insertId
}

export async function readCommands(pool: Pool, app: string): Promise<Command[]> {
  const rows = await pool.select<[number, Buffer]>(
    `SELECT id, command FROM millrace_commands FORCE INDEX (by_app) WHERE app = ${literal(app)} ORDER BY id`,
  )
  return rows.map(([id, command]) => ({ ...JSON.parse(command.toString()), id }))
}

export function encodeCommandRemovals(app: string, checkpoints: readonly TaskCheckpoint[]): string[] {
  const ids = checkpoints.flatMap(({ commands }) => commands.map(literal))
  return forList(ids, (list) => deleteByKey('millrace_commands', `id IN (${list}) AND app = ${literal(app)}`))
}
