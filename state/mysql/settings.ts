import type { Pool } from './pool.ts'
import { insert, literal, tuple } from './sql.ts'

export async function readSetting(pool: Pool, app: string, name: string): Promise<string | undefined> {
  const [row] = await pool.select<[Buffer]>(`SELECT value FROM millrace_settings WHERE ${where(app, name)}`)
  return row?.[0].toString()
}

export async function swapSetting(
  pool: Pool,
  app: string,
  name: string,
  expected: string | undefined,
  value: string,
): Promise<string | undefined> {
  const write =
    expected === undefined
      ? insert('millrace_settings', 'app, name, value', [tuple(app, name, value)], ['name'])[0]
      : `UPDATE millrace_settings SET value = ${literal(value)} WHERE ${where(app, name)} AND value = ${literal(expected)}`
  const read = `SELECT value FROM millrace_settings WHERE ${where(app, name)}`
  const [, , rows] = await pool.run(['BEGIN', write, read, 'COMMIT'])
  return (rows as [Buffer][])[0]?.[0].toString()
}

function where(app: string, name: string): string {
  return `app = ${literal(app)} AND name = ${literal(name)}`
}
