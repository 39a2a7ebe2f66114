import { Argument, type Command, Option } from 'commander'
import { iso } from '../core/describe-time.ts'
import { ConfigError } from '../core/errors.ts'
import { duration } from '../core/units.ts'
import type { Servers } from '../runtime/admin/admin-host.ts'
import type { Change } from '../runtime/admin/change.ts'
import { endShedding, SHEDDABLE, type Sheddable, shed } from '../runtime/admin/shed.ts'
import { readControls, shedRank } from '../runtime/setup/controls.ts'
import { readOutline } from '../runtime/setup/outline.ts'
import { PRIORITIES } from '../topology/step.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { changeCommand } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

interface Options extends ChangeFlags {
  readonly for?: string
  readonly reason?: string
  readonly end?: boolean
}

async function sourcesOf({ app, backend, clock }: Servers) {
  const { shedding } = await readControls(backend)
  const inputs = (await readOutline(backend, app)).flatMap((stage) => stage.inputs).filter(({ internal }) => !internal)
  const rank = shedRank(shedding, clock.now())
  return inputs.map(({ topic, rank: own }) => {
    const orders = PRIORITIES.slice(own, rank + 1).flatMap((priority) => shedding[priority] ?? [])
    const [last] = orders.sort((a, b) => b.until - a.until)
    return { topic, priority: PRIORITIES[own], until: last && iso(last.until), reason: last?.reason }
  })
}

export function addShedCommand(program: Command): void {
  changeCommand(
    program,
    'shed',
    'pause the sources of a priority and below on every instance, or show which are paused',
    'low --for 1h --reason "ERP upgrade"',
  )
    .addArgument(new Argument('[priority]', 'their records stay in Kafka').choices(SHEDDABLE))
    .option('--for <duration>', 'such as 1h')
    .option('--reason <text>', "for the instances' logs")
    .addOption(new Option('--end', 'end all shedding now').conflicts(['for', 'reason']))
    .action(async (priority: Sheddable | undefined, { app, json, dryRun, end, reason, for: given }: Options) => {
      if ((priority === undefined) !== (given === undefined)) {
        throw new ConfigError(
          'BAD_OPTION',
          'Give a priority and --for together, as in "shed low --for 1h", or --end alone.',
        )
      }
      const order = given === undefined ? undefined : { for: duration(given.trim(), '--for'), reason }
      const apply = (servers: Servers): Promise<Change> =>
        priority && order ? shed(servers, priority, { ...order, dryRun }) : endShedding(servers, { dryRun })
      const changes = end || priority !== undefined
      if (changes && dryRun) return runChange({ app, json, dryRun }, apply)
      const sources = await withApp({ app }, async (servers) => {
        if (changes) await apply(servers)
        return sourcesOf(servers)
      })
      const rows = sources.map(({ topic, priority, until = '-', reason = '' }) => [topic, priority, until, reason])
      await print(
        json ? [JSON.stringify(sources)] : columns([['topic', 'priority', 'paused until', 'reason'], ...rows]),
      )
    })
}
