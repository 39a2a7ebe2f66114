import type { Command } from 'commander'
import { iso } from '../core/describe-time.ts'
import { reconcile } from '../runtime/admin/reconcile.ts'
import { type Reconciliation, sumOf } from '../runtime/admin/reconciliation.ts'
import { appCommand, EXIT, type SharedOptions } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

export function addReconcileCommand(program: Command): void {
  appCommand(
    program,
    'reconcile',
    'account for every record, step by step; exits with 2 if something does not add up',
    '--from 2027-01-02 --to 2027-01-03',
  )
    .option('--from <time>', 'count from this time, such as 2027-01-02T10:00:00Z')
    .option('--to <time>', 'count up to this time')
    .action(async ({ app, json, from, to }: SharedOptions & { from?: string; to?: string }) => {
      const result = await withApp({ app, kafka: true }, (servers) => reconcile(servers, { from, to }))
      await print(json ? [JSON.stringify(result)] : describe(result))
      if (result.imbalances.length > 0) process.exitCode = EXIT.badNews
    })
}

function describe({ from, to, steps, inputs, imbalances }: Reconciliation): string[] {
  const time = (ms: number | undefined, otherwise: string): string => (ms === undefined ? otherwise : iso(ms))
  const stepRows = steps.map(({ step, in: taken, passed, dropped, deadLettered, waiting }) => {
    const reasons = [...Object.entries(dropped), ...Object.entries(deadLettered)].map((pair) => pair.join(' '))
    return [
      step,
      taken,
      passed,
      sumOf(Object.values(dropped)),
      sumOf(Object.values(deadLettered)),
      waiting,
      reasons.join(', '),
    ]
  })
  return [
    `From ${time(from, 'the start')} to ${time(to, 'now')}`,
    '',
    ...columns([['step', 'in', 'passed', 'dropped', 'dead-lettered', 'waiting', 'reasons'], ...stepRows]),
    '',
    ...columns([
      ['topic', 'read', 'offsets skipped', 'offsets unread'],
      ...inputs.map(({ topic, read, skipped, unread }) => [topic, read, skipped, unread]),
    ]),
    '',
    ...(imbalances.length === 0 ? ['Balanced.'] : ['Not balanced:', ...imbalances.map((line) => `  ${line}`)]),
  ]
}
