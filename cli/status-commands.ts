import type { Command } from 'commander'
import { agoText, iso } from '../core/describe-time.ts'
import { counted } from '../core/printable.ts'
import { type AppStatus, readStatus } from '../runtime/admin/status.ts'
import { taskName } from '../state/task-id.ts'
import { appCommand, EXIT, limitOption, type SharedOptions } from './shared-options.ts'
import { columns, print } from './terminal.ts'
import { withApp } from './with-app.ts'

export function addStatusCommands(program: Command): void {
  appCommand(
    program,
    'status',
    "each task's owner, lag and state; exits with 2 if something needs an operator",
    '--json',
  ).action(async (options: SharedOptions) => {
    const status = await withApp({ ...options, kafka: true }, readStatus)
    await print(options.json ? [JSON.stringify(status)] : statusLines(status))
    if (status.problems.length > 0) process.exitCode = EXIT.badNews
  })
  appCommand(program, 'history', 'what operators have changed, newest first', '--limit 5')
    .option('--limit <count>', 'how many', limitOption, 20)
    .action(async (options: SharedOptions & { readonly limit: number }) => {
      const changes = await withApp(options, ({ backend }) => backend.readChanges(options.limit))
      const lines = changes.flatMap(({ at, by, command, detail }) => [
        `${iso(at)}  ${by}  ${command}`,
        ...detail.split('\n').map((line) => `  ${line}`),
      ])
      await print(options.json ? [JSON.stringify(changes)] : lines.length > 0 ? lines : ['Nothing has been changed.'])
    })
}

function statusLines({
  app,
  at,
  instances,
  tasks,
  breakers,
  waiting,
  deadLetters,
  parked,
  problems,
}: AppStatus): string[] {
  const rows = tasks.map((task) => [
    taskName(task),
    task.state,
    task.owner ?? '-',
    task.lag ?? 'unknown',
    agoText(task.checkpointAt, at),
  ])
  const explained = Map.groupBy(
    tasks.filter(({ reason }) => reason),
    ({ code, reason }) => `${code ? `[${code}] ` : ''}${reason}`,
  )
  return [
    `App ${app}: ${counted(instances.length, 'instance')}, ${counted(tasks.length, 'task')}`,
    '',
    ...columns([['task', 'state', 'owner', 'lag', 'last checkpoint'], ...rows]),
    '',
    ...[...explained].flatMap(([why, some]) => [some.map(taskName).join(', '), `  ${why.replaceAll('\n', ' ')}`]),
    ...Object.entries(waiting).map(([step, count]) => `Waiting in ${step}: ${count}`),
    ...breakers.map(
      ({ dependency, instance, state, held }) =>
        `Breaker of ${dependency} on ${instance}: ${state}${held ? ', by an operator' : ''}`,
    ),
    `Dead letters: ${deadLetters}, and ${parked} records parked`,
    ...(problems.length === 0
      ? ['Nothing needs an operator.']
      : ['Needs an operator:', ...problems.map((problem) => `  ${problem.replaceAll('\n', ' ')}`)]),
  ]
}
