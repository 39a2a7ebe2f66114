import { Argument, type Command } from 'commander'
import { type SkipOptions, skip } from '../runtime/admin/skip.ts'
import { readStatus } from '../runtime/admin/status.ts'
import { pause, resume, steerBreaker } from '../runtime/admin/steering.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { changeCommand, confirmedCommand, wholeNumber } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

const TARGET = ['[target]', 'a stage, or a task as stage/partition; the whole app by default'] as const

function skipTarget(text: string): SkipOptions['to'] {
  const word = text.trim().toLowerCase()
  return word === 'next' || word === 'latest' ? word : wholeNumber(text)
}

export function addSteeringCommands(program: Command): void {
  changeCommand(program, 'pause', 'stop reading, flushing and calling, until resumed', '--reason "WMS upgrade"')
    .argument(...TARGET)
    .option('--reason <text>', 'shown by status')
    .action((target: string | undefined, flags: ChangeFlags & { readonly reason?: string }) =>
      runChange({ ...flags, kafka: true }, (host, options) =>
        pause(host, { ...options, target, reason: flags.reason }),
      ),
    )
  changeCommand(program, 'resume', 'end a pause, and start tasks again whose code kept throwing', 'by-warehouse/3')
    .argument(...TARGET)
    .action((target: string | undefined, flags: ChangeFlags) =>
      runChange({ ...flags, kafka: true }, (host, options) => resume(host, { ...options, target })),
    )
  changeCommand(program, 'breaker', "show the breakers, or hold a dependency's open, or close it", 'open erp')
    .addArgument(new Argument('[action]').choices(['open', 'close']))
    .argument('[dependency]', 'needed if the topology has several')
    .action((action: 'open' | 'close' | undefined, dependency: string | undefined, flags: ChangeFlags) =>
      action
        ? runChange({ ...flags, kafka: true }, (host, options) => steerBreaker(host, dependency, action, options))
        : showBreakers(flags),
    )
  confirmedCommand(program, 'skip', 'pass over input without processing it', '--partition 3 --to next')
    .option('--topic <name>', 'needed if the app reads several')
    .requiredOption('--partition <number>', 'of that topic', wholeNumber)
    .requiredOption('--to <offset>', 'the offset to go on from, or next, or latest', skipTarget)
    .action(({ topic, partition, to, ...flags }: ChangeFlags & SkipOptions) =>
      runChange({ ...flags, kafka: true, confirms: true }, (host, options) =>
        skip(host, { ...options, topic, partition, to }),
      ),
    )
}

async function showBreakers(flags: ChangeFlags): Promise<void> {
  const { breakers } = await withApp({ ...flags, kafka: true }, readStatus)
  const rows = breakers.map(({ dependency, instance, state, held }) => [
    dependency,
    instance,
    held ? `${state}, by an operator` : state,
  ])
  await print(
    flags.json
      ? [JSON.stringify(breakers)]
      : rows.length === 0
        ? ['No running instance has a breaker.']
        : columns([['dependency', 'instance', 'state'], ...rows]),
  )
}
