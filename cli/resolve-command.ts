import { Argument, type Command } from 'commander'
import { resolve } from '../runtime/admin/resolve.ts'
import { CHOICES, type Choice, type StoppedTask, stoppedTasks } from '../runtime/instance/stops.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { confirmedCommand } from './shared-options.ts'
import { print } from './terminal.ts'
import { withApp } from './with-app.ts'

export function addResolveCommand(program: Command): void {
  confirmedCommand(
    program,
    'resolve',
    'list the tasks that wait for a decision, or make one',
    'resend --task by-warehouse/3',
  )
    .addArgument(new Argument('[choice]', 'the way out that the stop names').choices(CHOICES))
    .option('--task <names...>', 'only these tasks, each as stage/partition')
    .action(
      async (choice: Choice | undefined, { task: tasks, ...flags }: ChangeFlags & { readonly task?: string[] }) => {
        if (choice)
          return runChange({ ...flags, kafka: true, confirms: true }, (host, options) =>
            resolve(host, choice, { ...options, tasks }),
          )
        const stopped = (await withApp(flags, ({ backend }) => stoppedTasks(backend))).filter(
          ({ task }) => tasks?.includes(task) ?? true,
        )
        return print(flags.json ? [JSON.stringify(stopped)] : listing(stopped, tasks))
      },
    )
}

function listing(stopped: readonly StoppedTask[], named: readonly string[] | undefined): string[] {
  const others = named?.filter((name) => !stopped.some(({ task }) => task === name)) ?? []
  if (others.length > 0) return [...stopped.map(describeStop), `Not stopped: ${others.join(', ')}.`]
  return stopped.length > 0 ? stopped.map(describeStop) : ['No task is stopped.']
}

function describeStop({ task, code, message, choices }: StoppedTask): string {
  return `${task} [${code}]${choices[code] ? ` will ${choices[code]}` : ''}\n  ${message}`
}
