import { createInterface } from 'node:readline/promises'
import { ConfigError } from '../core/errors.ts'
import type { AdminHost } from '../runtime/admin/admin-host.ts'
import type { Change, ChangeOptions } from '../runtime/admin/change.ts'
import type { SharedOptions } from './shared-options.ts'
import { print, report } from './terminal.ts'
import { type AppChoice, withApp } from './with-app.ts'

export const DRY_RUN = 'This was a dry run: nothing has changed.'

export interface ChangeFlags extends SharedOptions {
  readonly dryRun?: boolean
  readonly yes?: boolean
}

async function ask(statement: readonly string[]): Promise<boolean> {
  report(statement.join('\n'))
  if (!process.stdin.isTTY) throw new ConfigError('NOT_CONFIRMED', 'Nothing has changed. To go ahead, add --yes.')
  const prompt = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await prompt.question('Go ahead? [y/N] ').catch(() => '')
  prompt.close()
  return /^y(es)?$/i.test(answer.trim())
}

export function confirmation({ yes, dryRun }: ChangeFlags): ChangeOptions['confirm'] {
  return yes || dryRun ? undefined : ask
}

export async function runChange(
  flags: ChangeFlags & AppChoice & { readonly confirms?: boolean },
  work: (host: AdminHost, options: ChangeOptions) => Promise<Change>,
): Promise<void> {
  const { json, dryRun = false, confirms } = flags
  const confirm = confirms ? confirmation(flags) : undefined
  const { statement } = await withApp(flags, (host) => work(host, { dryRun, confirm }))
  await print(
    json ? [JSON.stringify({ statement, dryRun })] : [...(confirm ? [] : statement), dryRun ? DRY_RUN : 'Done.'],
  )
}
