import { type Command, InvalidArgumentError, Option } from 'commander'
import { toTime } from '../core/time.ts'
import { rewind } from '../runtime/admin/rewind.ts'
import type { RewindOptions } from '../runtime/admin/rewind-plan.ts'
import { type ChangeFlags, confirmation, DRY_RUN } from './run-change.ts'
import { confirmedCommand, wholeNumber } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

/** Digits alone are always an offset. */
function target(given: string): RewindOptions['to'] {
  const text = given.trim()
  if (text.toLowerCase() === 'earliest') return 'earliest'
  if (/^\d+$/.test(text)) return { offset: wholeNumber(text) }
  if (text.includes('-') && toTime(text) !== undefined) return { time: text }
  throw new InvalidArgumentError('It must be earliest, an offset, or an ISO 8601 time such as 2027-01-02T10:00:00Z.')
}

export function addRewindCommand(program: Command): void {
  confirmedCommand(
    program,
    'rewind',
    'make a stopped app read its input again',
    '--to 2027-01-02T10:00:00Z --state keep --dry-run',
  )
    .requiredOption('--to <target>', 'earliest, an ISO 8601 time, or an offset', target)
    .addOption(
      new Option('--state <choice>', 'what becomes of stores and deadlines')
        .choices(['keep', 'clear'])
        .makeOptionMandatory(),
    )
    .option('--topic <name>', 'only this input')
    .option('--partition <number>', 'only this partition', wholeNumber)
    .action(async ({ app, json, yes, ...options }: ChangeFlags & RewindOptions) => {
      const result = await withApp({ app, kafka: true }, (servers) =>
        rewind(servers, { ...options, confirm: confirmation({ yes }) }),
      )
      const moves = result.moves.map(({ topic, partition, from, to }) => [topic, partition, from, to])
      const lines = [
        ...columns([['topic', 'partition', 'from', 'to'], ...moves]),
        '',
        ...result.statement,
        options.dryRun ? DRY_RUN : 'Rewound. It takes effect when the app starts.',
      ]
      await print(json ? [JSON.stringify(result)] : lines)
    })
}
