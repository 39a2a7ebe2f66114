import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../core/units.ts'
import type { PastProgress } from '../../state/backend.ts'
import { type Counts, countName } from './tally.ts'

/** Progress is kept by the minute for this long, and then by the hour. */
export const MINUTES_KEPT_MS = 7 * DAY_MS
export const HOURS_KEPT_MS = 90 * DAY_MS

export interface InputPosition {
  readonly topicId: string
  /** Of the first record not yet processed. */
  readonly offset: number
}

/** An event time, that after the last record, and when that record came. */
export type StoredClock = readonly [time: number, heardTime: number, heardAt: number]

/** What a task's row stores, as JSON, of where the task has got to. */
export interface Progress {
  /** By topic. */
  readonly inputs: Readonly<Record<string, InputPosition>>
  /** -1 before the first record. */
  readonly streamTime: number
  /** When each periodic punctuator is next due. */
  readonly periodic: Readonly<Record<string, number>>
  /** Of the keyed punctuators on event time, by their stored names. */
  readonly clocks?: Readonly<Record<string, StoredClock>>
  /** Since the task began. */
  readonly counts: Counts
  /** When its last checkpoint was cut. */
  readonly at?: number
  /** The start of the minute of its last checkpoint. */
  readonly minute?: number
  /** Set from a rewind or another change to a stopped app, until the next checkpoint. */
  readonly rewound?: boolean
  /** A rewind has begun to clear the state, and not finished. */
  readonly clearing?: boolean
  /** The words of a command that has begun to change the state, and not finished. */
  readonly unfinished?: string
  /** By topic, during a repartition: the end of the last record that has been handed to another task. */
  readonly handedOver?: Readonly<Record<string, number>>
}

export function parseProgress(text: string | undefined): Progress {
  return text === undefined ? { inputs: {}, streamTime: -1, periodic: {}, counts: {} } : JSON.parse(text)
}

export function withCounts(progress: Progress, added: Iterable<readonly [string, number]>): Progress {
  const counts = { ...progress.counts }
  for (const [name, count] of added) if (count !== 0) counts[name] = (counts[name] ?? 0) + count
  return { ...progress, counts }
}

/** For positions that were chosen, not reached by reading. */
export function movedTo(progress: Progress, inputs: Progress['inputs']): Progress {
  const moves = Object.entries(inputs).flatMap(([topic, { offset }]): [string, number][] => {
    const from = progress.inputs[topic]?.offset
    return [
      [countName('moved', topic), offset - (from ?? 0)],
      [countName('skipped', topic), Math.max(0, offset - (from ?? offset))],
    ]
  })
  return { ...withCounts(progress, moves), inputs: { ...progress.inputs, ...inputs } }
}

/** What a checkpoint at `now` adds to the history, given the progress before it. */
export function pastProgress(before: Progress, now: number): PastProgress | undefined {
  const { inputs, counts, minute = Number.NEGATIVE_INFINITY } = before
  const time = now - (now % MINUTE_MS)
  if (time <= minute) return undefined
  const firstOfHour = minute < time - (time % HOUR_MS)
  const keptMs = (firstOfHour ? HOURS_KEPT_MS : MINUTES_KEPT_MS) + HOUR_MS
  return { time, progress: JSON.stringify({ inputs, counts }), expiresAt: time + keptMs }
}
