import { type TaskId, taskName } from '../../state/task-id.ts'
import { PRIORITIES, type Priority } from '../../topology/step.ts'
import { changeSetting, readSetting, type Settings } from './settings.ts'

const CONTROLS = 'controls'

export interface Shed {
  readonly until: number
  readonly reason: string
}

/** By the highest priority that each pauses. */
export type Shedding = { readonly [P in Priority]?: Shed }

export interface Pause {
  /** A task's name, a stage's, or `WHOLE_APP`. */
  readonly target: string
  readonly reason: string
}

export interface BreakerOrder {
  readonly dependency: string
  /** It stays open until it is closed. Closing only starts it afresh. */
  readonly open: boolean
  /** Rises with each order. */
  readonly number: number
}

/** What operators have set for every instance. */
export interface Controls {
  readonly shedding: Shedding
  readonly pauses: readonly Pause[]
  readonly breakers: readonly BreakerOrder[]
}

export const WHOLE_APP = '*'
const NONE: Controls = { shedding: {}, pauses: [], breakers: [] }

export async function readControls(settings: Settings): Promise<Controls> {
  return (await readSetting<Controls>(settings, CONTROLS)) ?? NONE
}

export function changeControls(settings: Settings, change: (controls: Controls) => Partial<Controls>): Promise<void> {
  return changeSetting<Controls>(settings, CONTROLS, (stored = NONE) => ({ ...stored, ...change(stored) }))
}

/** The highest rank that is paused at `now`, or -1. */
export function shedRank(shedding: Shedding, now: number): number {
  return PRIORITIES.findLastIndex((priority) => (shedding[priority]?.until ?? 0) > now)
}

export function covers(target: string, task: TaskId): boolean {
  return target === WHOLE_APP || target === task.stage || target === taskName(task)
}

export function pauseOf({ pauses }: Controls, task: TaskId): Pause | undefined {
  return pauses.find(({ target }) => covers(target, task))
}
