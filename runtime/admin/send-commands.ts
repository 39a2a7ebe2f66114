import { sleep } from '../../core/clock.ts'
import { UnavailableError } from '../../core/errors.ts'
import type { NewCommand } from '../../state/backend.ts'

import type { Servers } from './admin-host.ts'

const POLL_MS = 100
const SLOW_MS = 5000
/** Outlasts a takeover after a crash. */
const PATIENCE_MS = 30_000

/** Waits while the tasks bring `left` down. Returns false if they stop before it is 0. */
export async function awaitTasks(
  { clock, awaitCommands, onProgress }: Servers,
  left: () => Promise<number>,
): Promise<boolean> {
  for (let least = Infinity, movedAt = 0; ; await sleep(clock, POLL_MS)) {
    await awaitCommands?.()
    const count = await left()
    if (count === 0 || awaitCommands) return count === 0
    if (clock.now() - movedAt > SLOW_MS && count === least) onProgress?.(`Waiting for the app: ${count} left`)
    if (count < least) [least, movedAt] = [count, clock.now()]
    if (clock.now() - movedAt >= PATIENCE_MS) return false
  }
}

/** Resolves once the tasks have carried them out durably. */
export async function sendCommands(
  servers: Servers,
  commands: readonly NewCommand[],
  code = 'COMMAND_WAITING',
): Promise<void> {
  const { backend } = servers
  const ids: number[] = []
  for (const command of commands) ids.push(await backend.addCommand(command))
  const left = async (): Promise<number> => (await backend.readCommands()).filter(({ id }) => ids.includes(id)).length
  if (await awaitTasks(servers, left)) return
  throw new UnavailableError(code, 'The task is not running. The command is stored, and is carried out when it is.')
}
