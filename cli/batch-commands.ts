import type { Command } from 'commander'
import { agoText, dueText, iso } from '../core/describe-time.ts'
import { encodeUnbounded } from '../core/stored-value.ts'
import type { AdminHost } from '../runtime/admin/admin-host.ts'
import {
  type BatchStep,
  batchStep,
  flush,
  noSuchBatch,
  openBatch,
  openBatches,
  pendingIds,
  resendBatch,
  sentBatch,
} from '../runtime/admin/batches.ts'
import { keysHolding } from '../runtime/admin/trace.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { appCommand, changeCommand, confirmedCommand, EXIT, limitOption } from './shared-options.ts'
import { columns, fields, print, report, withValue } from './terminal.ts'
import { withApp } from './with-app.ts'

interface Options extends ChangeFlags {
  readonly step?: string
  readonly key?: string
  readonly limit: number
}

const STEP = ['--step <name>', 'needed if the topology has several'] as const
const KEY = ['--key <key>', "the batch's key; without it, all sealed batches are searched"] as const

export function addBatchCommands(program: Command): void {
  appCommand(program, 'pending', "the oldest open batches, or one key's; exits with 3 if that key has none", 'WH-42')
    .argument('[key]')
    .option(...STEP)
    .option('--limit <count>', 'how many batches to list', limitOption, 100)
    .action((key: string | undefined, options: Options) =>
      withApp(options, (host) => (key === undefined ? list(host, options) : showOpen(host, key, options))),
    )
  changeCommand(program, 'flush', "seal a key's open batch now, or give up its first gap in an inOrder", 'WH-42')
    .argument('<key>')
    .option(...STEP)
    .action((key: string, flags: Options) => runChange(flags, (host, options) => flush(host, flags.step, key, options)))

  const group = program.command('batch').description('show a sealed batch, or send it again')
  appCommand(
    group,
    'show',
    'print a sealed batch, with its items as they were sent',
    '5f0c9c1e-8a57-4f0e-9d0b-6c1d3a7e2b44 --key WH-42',
  )
    .argument('<id>')
    .option(...KEY)
    .option(...STEP)
    .action((id: string, options: Options) => withApp(options, (host) => showSealed(host, id, options)))
  confirmedCommand(
    group,
    'resend',
    'send a sealed batch again, with the same id and items',
    '5f0c9c1e-8a57-4f0e-9d0b-6c1d3a7e2b44 --key WH-42',
  )
    .argument('<id>')
    .option(...KEY)
    .option(...STEP)
    .action((id: string, flags: Options) =>
      runChange({ ...flags, confirms: true }, async (host, options) =>
        resendBatch(host, ...(await locate(host, id, flags)), id, options),
      ),
    )
}

async function list(host: AdminHost, { step, limit, json }: Options): Promise<void> {
  const batches = await openBatches(host, { step, limit })
  const now = host.clock.now()
  const rows = batches.map((batch) => [
    batch.key,
    batch.step,
    batch.count,
    agoText(batch.openedAt, now),
    dueText(batch.dueAt, now),
    batch.id,
  ])
  await print(
    json
      ? [JSON.stringify(batches)]
      : rows.length === 0
        ? ['No batch is open.']
        : columns([['key', 'step', 'items', 'opened', 'flush', 'batch'], ...rows]),
  )
  if (rows.length === limit) report(`These are the ${limit} oldest. Raise --limit to see more.`)
}

async function showOpen(host: AdminHost, key: string, { step: named, json }: Options): Promise<void> {
  const step = batchStep(host, named)
  const open = await openBatch(host, step, key)
  if (!open) {
    process.exitCode = EXIT.notFound
    return print([json ? 'null' : `Nothing waits for ${JSON.stringify(key)}.`])
  }
  const itemIds = await pendingIds(host, step, key)
  if (json) return print([JSON.stringify({ step: step.name, key, ...open, itemIds })])
  const now = host.clock.now()
  return print(
    fields([
      ['batch', open.id],
      ['opened', `${iso(open.openedAt)} (${agoText(open.openedAt, now)})`],
      ['flush', `${iso(open.dueAt)} (${dueText(open.dueAt, now)}), if nothing changes`],
      ['items', open.count],
      ['ids', itemIds.map((id) => JSON.stringify(id)).join(', ')],
    ]),
  )
}

async function locate(host: AdminHost, id: string, options: Options): Promise<[BatchStep, string]> {
  const step = batchStep(host, options.step)
  const key = options.key ?? (await keysHolding(host, step.sealed, id))[0]
  if (key === undefined) throw noSuchBatch(step, id)
  return [step, key]
}

async function showSealed(host: AdminHost, id: string, options: Options): Promise<void> {
  const [step, key] = await locate(host, id, options)
  const { items, itemIds, ...head } = await sentBatch(host, step, key, id)
  if (options.json) {
    const listed = itemIds.map((itemId, at) =>
      items ? withValue({ id: itemId, value: items[at] }) : JSON.stringify({ id: itemId }),
    )
    return print([`${JSON.stringify({ step: step.name, key, ...head }).slice(0, -1)},"items":[${listed}]}`])
  }
  return print([
    ...fields([
      ['batch', id],
      ['key', key],
      ['opened', iso(head.openedAt)],
      ['sealed', `${iso(head.sealedAt)} (${head.reason})`],
      ['items', `${itemIds.length}${items ? '' : ', of which some have expired'}`],
    ]),
    ...itemIds.map((itemId, at) => `  ${JSON.stringify(itemId)} ${items ? encodeUnbounded(items[at]) : ''}`.trimEnd()),
  ])
}
