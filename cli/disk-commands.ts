import type { Command } from 'commander'
import { iso } from '../core/describe-time.ts'
import { duration, MIB } from '../core/units.ts'
import { prune, readParts } from '../runtime/admin/disk.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { appCommand, confirmedCommand, type SharedOptions } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

export function addDiskCommands(program: Command): void {
  appCommand(
    program,
    'partitions',
    "what takes the space in MySQL: each table's partitions, and which can be dropped",
    '--json',
  ).action(async (options: SharedOptions) => {
    const parts = await withApp(options, (host) => readParts(host))
    const rows = parts.map(({ table, store = '-', partition = '-', before, rows: count, bytes, expired }) => [
      table,
      store,
      partition,
      before === undefined ? '-' : iso(before).slice(0, 10),
      count,
      Math.round(bytes / MIB),
      expired ? 'expired' : '',
    ])
    await print(
      options.json
        ? [JSON.stringify(parts)]
        : columns([['table', 'ledger', 'partition', 'before', 'rows', 'MiB', ''], ...rows]),
    )
  })
  confirmedCommand(
    program,
    'prune',
    'remove what has expired now, or older days of one ledger',
    '--store transfers-items --older-than 30d',
  )
    .option('--store <name>', 'a ledger that is to lose days before its retention has passed')
    .option('--older-than <duration>', 'with --store, such as 30d')
    .action(
      ({
        store,
        olderThan: given,
        ...flags
      }: ChangeFlags & { readonly store?: string; readonly olderThan?: string }) => {
        const olderThan = given === undefined ? given : duration(given.trim(), '--older-than')
        return runChange({ ...flags, confirms: store !== undefined }, (host, options) =>
          prune(host, { ...options, store, olderThan }),
        )
      },
    )
}
