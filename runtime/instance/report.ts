import { hostname } from 'node:os'
import { taskName } from '../../state/task-id.ts'
import type { BreakerState } from '../calls/breaker.ts'
import { pauseOf } from '../setup/controls.ts'
import { changeSetting, readSetting, type Settings } from '../setup/settings.ts'
import type { Instance } from './instance.ts'
import { codeOf } from './problems.ts'
import type { Seat } from './seat.ts'

const REPORTS = 'instances'
const REASON_LENGTH = 500

/** `waiting` is for a takeover. */
export const TASK_STATES = ['running', 'paused', 'waiting', 'stopped'] as const

export interface TaskCondition {
  readonly state: (typeof TASK_STATES)[number]
  /** Of a stop. */
  readonly code?: string
  /** Why it is not reading all of its input. */
  readonly reason?: string
}

/** What an instance says of itself. It holds while the group has this member. */
export interface Report {
  readonly memberId: string
  readonly generation: number
  /** The host's name and the process id. */
  readonly name: string
  readonly tasks: Readonly<Record<string, TaskCondition>>
  readonly breakers: readonly (readonly [dependency: string, state: BreakerState])[]
  /** Other than those of single tasks. */
  readonly problems: readonly string[]
}

export function conditionOf({ seats, flow, host }: Instance, seat: Seat): TaskCondition {
  const { id, task, stagePlan } = seat
  const stop = seat.stop ?? task?.problem
  if (stop) return { state: 'stopped', code: codeOf(stop), reason: stop.message.slice(0, REASON_LENGTH).toWellFormed() }
  if (!task || !seats.works(seat)) return { state: 'waiting', reason: 'Its owner is taking it over.' }
  const pause = pauseOf(host.plan.controls, id)
  if (pause && task.paused && task.saved) return { state: 'paused', reason: pause.reason || 'An operator paused it.' }
  const shed = stagePlan.inputs.filter(({ rank }) => rank <= flow.shedRank).map(({ topic }) => topic.name)
  if (shed.length > 0) return { state: 'running', reason: `Shedding pauses ${shed.join(', ')}.` }
  return { state: 'running', reason: task.queues.room <= 0 ? 'A queue of calls is full.' : undefined }
}

export async function readReports(settings: Settings): Promise<Report[]> {
  return (await readSetting<Report[]>(settings, REPORTS)) ?? []
}

/** Writes only when MySQL has something else, so an idle instance writes nothing. */
export async function sendReport(instance: Instance): Promise<void> {
  const { seats, flow, problems, host } = instance
  if (!seats.membership) return
  const { memberId, generation } = seats.membership
  const own: Report = {
    memberId,
    generation,
    name: `${hostname()}:${process.pid}`,
    tasks: Object.fromEntries(seats.all.map((seat) => [taskName(seat.id), conditionOf(instance, seat)])),
    breakers: [...flow.gates].map(([{ name }, { state }]) => [name, state]),
    problems: problems.list().filter((problem) => !problem.startsWith('task ')),
  }
  await changeSetting<Report[]>(host.backend, REPORTS, (stored = []) =>
    [...stored.filter((other) => other.generation === generation && other.memberId !== memberId), own].sort((a, b) =>
      a.memberId < b.memberId ? -1 : 1,
    ),
  )
}
