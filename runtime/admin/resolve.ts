import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { CHOICES, type Choice, choose, type StoppedTask, stoppedTasks, WAYS_OUT } from '../instance/stops.ts'
import type { AdminHost } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'
import { consequences } from './consequences.ts'

export interface ResolveOptions extends ChangeOptions {
  /** Each as `stage/partition`. By default, all that the choice suits. */
  readonly tasks?: readonly string[]
}

const resolveShape = changeShape.extend({ choice: z.enum(CHOICES), tasks: z.array(z.string()).optional() })

export async function resolve(host: AdminHost, choice: Choice, options: ResolveOptions): Promise<Change> {
  const { tasks, dryRun } = checkOptions('resolve()', resolveShape, { ...options, choice })
  const stopped = (await stoppedTasks(host.backend)).filter(({ task }) => tasks?.includes(task) ?? true)
  const chosen = applicable(stopped, choice, tasks)
  const statement = [
    ...chosen.map(({ task, code }) => `${task} [${code}]: ${dryRun ? 'would' : 'will'} ${choice}`),
    ...(await consequences(host, chosen, choice)),
    'Each owner acts on this within 10 seconds, or when the app next starts.',
  ]
  return change(host, `resolve ${choice}`, statement, options, () => choose(host.backend, chosen, choice))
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
