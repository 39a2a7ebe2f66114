import type { Backend } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { changeSetting, readSetting, type Settings } from '../setup/settings.ts'

const STOPS = 'stops'

export const CHOICES = ['resend', 'skip'] as const
export type Choice = (typeof CHOICES)[number]

/** The ways out of each stop that needs an operator's decision. */
export const WAYS_OUT: Readonly<Record<string, readonly Choice[] | undefined>> = {
  OTHER_STORE: CHOICES,
  MYSQL_BEHIND: CHOICES,
  MARKER_LOST: CHOICES,
  UNPUBLISHABLE: ['skip'],
  TOPIC_RECREATED: ['skip'],
  OFFSET_OUT_OF_RANGE: ['skip'],
}

/** Why a takeover refused to go on, as MySQL keeps it for the operator. */
export interface Stop {
  readonly code: string
  readonly message: string
  /** The decisions made so far, by code. They hold only while the task is at `checkpoint`, with this `marker`. */
  readonly choices: Readonly<Record<string, Choice>>
  readonly checkpoint: number
  readonly marker: string
}

/** By task name. */
export type Stops = Record<string, Stop | undefined>

export async function readStops(settings: Settings): Promise<Stops> {
  return (await readSetting<Stops>(settings, STOPS)) ?? {}
}

/** `change` edits the stops in place. */
export function changeStops(settings: Settings, change: (stops: Stops) => void): Promise<void> {
  return changeSetting<Stops>(settings, STOPS, (stops = {}) => {
    change(stops)
    return stops
  })
}

export interface StoppedTask extends Stop {
  readonly task: string
}

/** The tasks that are stopped now. A stop that the task has since got past is left out. */
export async function stoppedTasks(backend: Backend): Promise<StoppedTask[]> {
  const stops = await readStops(backend)
  return (await backend.readTasks()).flatMap((row) => {
    const task = taskName(row)
    const stop = stops[task]
    return stop?.checkpoint === row.checkpoint ? { task, ...stop } : []
  })
}

/** Records the choice for the stops as they were seen. The owner acts on it when it next tries the task. */
export function choose(settings: Settings, tasks: readonly StoppedTask[], choice: Choice): Promise<void> {
  return changeStops(settings, (stops) => {
    for (const { task, code, checkpoint } of tasks) {
      const stop = stops[task]
      if (stop?.checkpoint === checkpoint) stops[task] = { ...stop, choices: { ...stop.choices, [code]: choice } }
    }
  })
}
