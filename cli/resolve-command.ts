import { ConfigError } from '../core/errors.ts'
import { type Choice, choose, type StoppedTask, stoppedTasks, WAYS_OUT } from '../runtime/instance/stops.ts'
import { print } from './terminal.ts'
import { withApp } from './with-app.ts'

interface ResolveOptions {
  readonly app?: string
  readonly task?: readonly string[]
  readonly dryRun?: boolean
}

/** Without a choice, lists the stopped tasks. */
export async function resolveCommand(choice: Choice | undefined, { app, task, dryRun }: ResolveOptions): Promise<void> {
  const lines = await withApp(app, async ({ backend }) => {
    const stopped = (await stoppedTasks(backend)).filter((stop) => !task || task.includes(stop.task))
    if (!choice) return listing(stopped, task)
    const chosen = applicable(stopped, choice, task)
    if (!dryRun) await choose(backend, chosen, choice)
    return [
      ...chosen.map((stop) => `${stop.task} [${stop.code}]: ${dryRun ? 'would' : 'will'} ${choice}`),
      ...(dryRun ? [] : ['Each owner acts on this within 10 seconds, or when the app next starts.']),
    ]
  })
  await print(lines)
}

function listing(stopped: readonly StoppedTask[], named: readonly string[] | undefined): string[] {
  const others = named?.filter((name) => !stopped.some(({ task }) => task === name)) ?? []
  if (others.length > 0) return [...stopped.map(describeStop), `Not stopped: ${others.join(', ')}.`]
  return stopped.length > 0 ? stopped.map(describeStop) : ['No task is stopped.']
}

function describeStop({ task, code, message, choices }: StoppedTask): string {
  return `${task} [${code}]${choices[code] ? ` will ${choices[code]}` : ''}\n  ${message}`
}

/** One word must not settle two different questions, so tasks that stopped for different reasons must be named. */
function applicable(
  stopped: readonly StoppedTask[],
  choice: Choice,
  named: readonly string[] | undefined,
): StoppedTask[] {
  const chosen = stopped.filter(({ code }) => WAYS_OUT[code]?.includes(choice))
  const codes = [...new Set(chosen.map(({ code }) => code))]
  const missed = named?.filter((name) => !chosen.some(({ task }) => task === name)) ?? []
  if (chosen.length === 0 || missed.length > 0) {
    const subject = missed.length > 0 ? `Task ${missed.join(', ')} is not` : 'No task is'
    throw new ConfigError(
      'NOTHING_TO_RESOLVE',
      `${subject} stopped in a way that "${choice}" ends. See "millrace resolve".`,
    )
  }
  if (codes.length > 1 && !named) {
    throw new ConfigError(
      'WHICH_TASKS',
      `Tasks are stopped for several reasons (${codes.join(', ')}). Name some with --task.`,
    )
  }
  return chosen
}
