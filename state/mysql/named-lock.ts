import type { Connection } from './connection.ts'
import { literal } from './sql.ts'

/**
 * Runs `work` under a lock of this database, and tells whether the lock was had within `waitS`. If `work` throws, the
 * lock goes with the connection.
 */
export async function withNamedLock(
  connection: Connection,
  name: string,
  waitS: number,
  work: () => Promise<void>,
): Promise<boolean> {
  // Lock names are server-wide, ignore case and have at most 64 characters.
  const lock = `CONCAT('millrace.', LEFT(SHA2(CONCAT(DATABASE(), ${literal(`/${name}`)}), 256), 48))`
  const [[granted]] = await connection.select<[number | null]>(`SELECT GET_LOCK(${lock}, ${waitS})`)
  if (granted !== 1) return false
  await work()
  await connection.run([`DO RELEASE_LOCK(${lock})`])
  return true
}
