import type { ResultSetHeader } from 'mysql2'
import type { Command, TaskCheckpoint } from '../backend.ts'
import type { Pool } from './pool.ts'
import { deleteByKey, forList, insert, literal, tuple } from './sql.ts'

const COLUMNS = 'stage, part, step, punctuator, row_key'

export async function addCommand(pool: Pool, app: string, command: Omit<Command, 'id'>): Promise<number> {
  const { stage, partition, step, punctuator, key } = command
  const row = tuple(app, stage, partition, step, punctuator, key)
  const [result] = await pool.run(insert('millrace_commands', `app, ${COLUMNS}`, [row]))
  return (result as ResultSetHeader).insertId
}

export async function readCommands(pool: Pool, app: string): Promise<Command[]> {
  const rows = await pool.select<[number, Buffer, number, Buffer, Buffer, Buffer]>(
    `SELECT id, ${COLUMNS} FROM millrace_commands WHERE app = ${literal(app)} ORDER BY id`,
  )
  return rows.map(([id, stage, partition, step, punctuator, key]) => ({
    id,
    stage: stage.toString(),
    partition,
    step: step.toString(),
    punctuator: punctuator.toString(),
    key: key.toString(),
  }))
}

export function encodeCommandRemovals(app: string, checkpoints: readonly TaskCheckpoint[]): string[] {
  const ids = checkpoints.flatMap(({ commands }) => commands.map(literal))
  return forList(ids, (list) => deleteByKey('millrace_commands', `id IN (${list}) AND app = ${literal(app)}`))
}
