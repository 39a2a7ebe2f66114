import type { Command } from 'commander'
import { iso } from '../core/describe-time.ts'
import { busyKeys } from '../runtime/admin/busy-keys.ts'
import { appCommand, type SharedOptions } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

export function addKeysCommand(program: Command): void {
  appCommand(program, 'keys', 'list the busiest keys of the last few seconds', '--hot')
    .option('--hot', "only those that are spread, or have a tenth of their step's records and 10 a second")
    .action(async ({ app, json, hot }: SharedOptions & { readonly hot?: boolean }) => {
      const keys = (await withApp({ app }, busyKeys)).filter((key) => key.hot || !hot)
      if (json) return print([JSON.stringify(keys)])
      if (keys.length === 0) return print([hot ? 'No key is hot.' : 'No key has had records in the last few seconds.'])
      const rows = keys.map(({ step, key, perSecond, share, spreadUntil }) => [
        step,
        key,
        perSecond,
        Math.round(100 * share),
        spreadUntil ? iso(spreadUntil) : '-',
      ])
      return print(columns([['step', 'key', 'per second', '%', 'spread until'], ...rows]))
    })
}
