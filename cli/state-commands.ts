import type { Command } from 'commander'
import { spanText } from '../core/describe-time.ts'
import { encodeUnbounded } from '../core/stored-value.ts'
import type { AdminHost } from '../runtime/admin/admin-host.ts'
import { dropState, renameState } from '../runtime/admin/reshape-state.ts'
import { readKey, type StoredItem, scanStore } from '../runtime/admin/state-queries.ts'
import { findStore, listStores } from '../runtime/admin/stores.ts'
import { short } from './letter-text.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { appCommand, changeCommand, confirmedCommand, EXIT, limitOption, type SharedOptions } from './shared-options.ts'
import { columns, print, report, withValue } from './terminal.ts'
import { withApp } from './with-app.ts'

type Listing = SharedOptions & { readonly limit: number }

export function addStateCommands(program: Command): void {
  const group = program.command('state').description('read, export, rename or drop stores')
  appCommand(group, 'list', "list the stores, or some of one store's values", 'transfers-open')
    .argument('[store]')
    .option('--limit <count>', 'how many values', limitOption, 20)
    .action((name: string | undefined, options: Listing) =>
      withApp(options, (host) => (name === undefined ? stores(host, options) : values(host, name, options))),
    )
  appCommand(group, 'get', 'print what a key has in a store; exits with 3 if nothing', 'transfers-items WH-42 A001')
    .argument('<store>')
    .argument('<key>')
    .argument('[id]', "a map's sub-key, or a ledger's id")
    .action((name: string, key: string, id: string | undefined, options: SharedOptions) =>
      withApp(options, (host) => get(host, name, key, id, options)),
    )
  appCommand(group, 'export', 'print a whole store as JSON lines', 'transfers-items > orders.ndjson')
    .argument('<store>')
    .action((name: string, options: SharedOptions) =>
      withApp(options, async (host) => {
        for await (const page of scanStore(host, await findStore(host, name))) await print(page.map(withValue))
      }),
    )
  changeCommand(
    group,
    'rename',
    'rename a store, or a step with all its state, while the app is stopped',
    'transfers slips',
  )
    .argument('<from>')
    .argument('<to>')
    .action((from: string, to: string, flags: ChangeFlags) =>
      runChange({ ...flags, kafka: true }, (host, options) => renameState(host, from, to, options)),
    )
  confirmedCommand(
    group,
    'drop',
    'remove stores that the topology no longer has, while the app is stopped',
    'old-totals',
  )
    .argument('<stores...>')
    .action((names: string[], flags: ChangeFlags) =>
      runChange({ ...flags, kafka: true, confirms: true }, (host, options) => dropState(host, names, options)),
    )
}

async function stores(host: AdminHost, { json }: Listing): Promise<void> {
  const all = await listStores(host)
  const rows = all.map(({ name, kind, stage, retentionMs }) => [
    name,
    kind,
    stage ?? '(no longer used)',
    retentionMs < Infinity ? spanText(retentionMs) : '-',
  ])
  await print(json ? [JSON.stringify(all)] : columns([['store', 'kind', 'stage', 'retention'], ...rows]))
}

async function values(host: AdminHost, name: string, { json, limit }: Listing): Promise<void> {
  const items: StoredItem[] = []
  for await (const page of scanStore(host, await findStore(host, name))) if (items.push(...page) > limit) break
  const more = items.splice(limit).length > 0
  const rows = items.map(({ key, id, value }) => [short(key ?? '-'), short(id ?? '-'), short(encodeUnbounded(value))])
  await print(
    json ? items.map(withValue) : rows.length === 0 ? ['It is empty.'] : columns([['key', 'id', 'value'], ...rows]),
  )
  if (more) report(`There are more than ${limit}. "millrace state export" prints all.`)
}

async function get(
  host: AdminHost,
  name: string,
  key: string,
  id: string | undefined,
  { json }: SharedOptions,
): Promise<void> {
  let found = false
  for await (const item of readKey(host, await findStore(host, name), key, id)) {
    found = true
    const label = item.id === undefined || id !== undefined ? '' : `${JSON.stringify(item.id)} `
    await print([json ? withValue(item) : label + encodeUnbounded(item.value)])
  }
  if (found) return
  report(`Store "${name}" has nothing there.`)
  process.exitCode = EXIT.notFound
}
