import { z } from 'zod'
import { ConfigError, UnavailableError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import type { NewCommand } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { changeControls, covers, pauseOf, readControls, WHOLE_APP } from '../setup/controls.ts'
import type { AdminHost } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'
import { pick, stepsOf } from './locate.ts'
import { awaitTasks, sendCommands } from './send-commands.ts'
import { type AppStatus, readStatus, type TaskStatus } from './status.ts'

export interface ResumeOptions extends ChangeOptions {
  /** A stage, or a task as `stage/partition`. The whole app by default. */
  readonly target?: string
}

export interface PauseOptions extends ResumeOptions {
  /** Shown by `status`. */
  readonly reason?: string
}

const resumeShape = changeShape.extend({ target: z.string().default(WHOLE_APP) })
const pauseShape = resumeShape.extend({ reason: z.string().max(1000).default('') })
const breakerShape = changeShape.extend({ dependency: z.string().optional(), action: z.enum(['open', 'close']) })

async function tasksOf(host: AdminHost, target: string): Promise<TaskStatus[]> {
  const tasks = (await readStatus(host)).tasks.filter((task) => covers(target, task))
  if (tasks.length > 0 || target === WHOLE_APP) return tasks
  const stages = host.outline.map(({ name }) => name).join(', ')
  throw new ConfigError(
    'NOT_IN_TOPOLOGY',
    `There is no stage or task ${JSON.stringify(target)}. The stages are: ${stages}.`,
  )
}

/** Waits until the instances report that `left` is 0. */
async function awaitStatus(host: AdminHost, left: (status: AppStatus) => number): Promise<void> {
  if (await awaitTasks(host, async () => left(await readStatus(host)))) return
  throw new UnavailableError(
    'COMMAND_WAITING',
    'It is stored, but not every instance has confirmed it. See "millrace status".',
  )
}

function counting(target: string, state: TaskStatus['state']): (status: AppStatus) => number {
  return ({ tasks }) => tasks.filter((task) => covers(target, task) && task.state === state).length
}

export async function pause(host: AdminHost, options: PauseOptions): Promise<Change> {
  const { target, reason } = checkOptions('pause()', pauseShape, options)
  const { length } = await tasksOf(host, target)
  const statement = [
    `Pauses ${length} tasks (${target === WHOLE_APP ? 'the whole app' : target}) until they are resumed, through restarts too. ${reason}`.trim(),
    'They read nothing, fire no deadline and start no call. Their input stays in Kafka, as long as its retention lasts.',
  ]
  return change(host, 'pause', statement, options, async () => {
    await changeControls(host.backend, ({ pauses }) => ({
      pauses: [...pauses.filter((each) => each.target !== target), { target, reason }],
    }))
    await awaitStatus(host, counting(target, 'running'))
  })
}

export async function resume(host: AdminHost, options: ResumeOptions): Promise<Change> {
  const { target } = checkOptions('resume()', resumeShape, options)
  const tasks = await tasksOf(host, target)
  const controls = await readControls(host.backend)
  const ends = (each: string): boolean => target === WHOLE_APP || each === target || each.startsWith(`${target}/`)
  const wider = tasks
    .map((task) => pauseOf({ ...controls, pauses: controls.pauses.filter((each) => !ends(each.target)) }, task))
    .find(Boolean)
  if (wider) {
    const what = wider.target === WHOLE_APP ? 'the whole app' : wider.target
    throw new ConfigError(
      'PAUSED_WIDER',
      `${target} is paused because ${what} is. Resume that, and pause what is to stay paused.`,
    )
  }
  const stopped = tasks.filter(({ code, state }) => state === 'stopped' && code === 'THROWS_ON_EVERYTHING')
  const statement = [
    `Resumes ${tasks.filter((task) => pauseOf(controls, task)).length} paused tasks. Deadlines that have passed fire at once.`,
    ...stopped.map((task) => `Starts ${taskName(task)} again, which stopped because its code kept throwing.`),
  ]
  return change(host, 'resume', statement, options, async () => {
    await changeControls(host.backend, ({ pauses }) => ({ pauses: pauses.filter((each) => !ends(each.target)) }))
    await sendCommands(
      host,
      stopped.map(({ stage, partition }): NewCommand => ({ kind: 'reopen', stage, partition })),
    )
    await awaitStatus(host, counting(target, 'paused'))
  })
}

export async function steerBreaker(
  host: AdminHost,
  named: string | undefined,
  action: 'open' | 'close',
  options: ChangeOptions,
): Promise<Change> {
  checkOptions('breaker()', breakerShape, { ...options, dependency: named, action })
  const names = new Set(stepsOf(host).flatMap(({ dependency }) => dependency ?? []))
  const { name: dependency } = pick(
    [...names].map((name) => ({ name })),
    'dependency',
    named,
  )
  const open = action === 'open'
  const statement = open
    ? `Holds the breaker of "${dependency}" open on every instance, until it is closed. No call starts, and no attempt is used up.`
    : `Closes the breaker of "${dependency}" on every instance. It opens again if calls go on failing.`
  return change(host, `breaker ${action}`, [statement], options, async () => {
    await changeControls(host.backend, ({ breakers }) => {
      const number = Math.max(0, ...breakers.map((order) => order.number)) + 1
      return {
        breakers: [...breakers.filter((order) => order.dependency !== dependency), { dependency, open, number }],
      }
    })
    await awaitStatus(
      host,
      ({ breakers }) =>
        breakers.filter((each) => open && each.dependency === dependency && each.state !== 'open').length,
    )
  })
}
