import { hostname } from 'node:os'
import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import { callback } from '../../core/options.ts'
import type { Servers } from './admin-host.ts'

export interface ChangeOptions {
  /** Says what would be done, and does nothing. */
  readonly dryRun?: boolean
  /** Is shown the statement first. Unless it returns true, the call rejects and nothing is done. */
  readonly confirm?: (statement: readonly string[]) => boolean | Promise<boolean>
}

export interface Change {
  /** What it does, in sentences. */
  readonly statement: readonly string[]
}

export const changeShape = z.strictObject({ dryRun: z.boolean().optional(), confirm: callback.optional() })

/** Returns whether to go ahead. The change is then in the history, even if it goes on to fail. */
export async function approve(
  { backend, clock, onProgress }: Servers,
  command: string,
  statement: readonly string[],
  { dryRun, confirm }: ChangeOptions,
): Promise<boolean> {
  onProgress?.('')
  if (dryRun) return false
  if (confirm && (await confirm(statement)) !== true) throw new ConfigError('NOT_CONFIRMED', 'Nothing has changed.')
  const by = `${process.env.SUDO_USER ?? process.env.USER ?? process.env.USERNAME ?? 'unknown'}@${hostname()}`
  await backend.recordChange({ at: Math.floor(clock.now()), by, command, detail: statement.join('\n').toWellFormed() })
  return true
}

export async function change(
  servers: Servers,
  command: string,
  statement: readonly string[],
  options: ChangeOptions,
  apply: () => Promise<unknown>,
): Promise<Change> {
  if (await approve(servers, command, statement, options)) await apply()
  return { statement }
}
