import type { Counts } from './tally.ts'

export interface InputPosition {
  readonly topicId: string
  /** Of the first record not yet processed. */
  readonly offset: number
}

/** What a task's row stores, as JSON, of where the task has got to. */
export interface Progress {
  /** By topic. */
  readonly inputs: Readonly<Record<string, InputPosition>>
  /** -1 before the first record. */
  readonly streamTime: number
  /** When each periodic punctuator is next due. */
  readonly periodic: Readonly<Record<string, number>>
  /** Since the task began. */
  readonly counts: Counts
}

export function parseProgress(text: string | undefined): Progress {
  return text === undefined ? { inputs: {}, streamTime: -1, periodic: {}, counts: {} } : JSON.parse(text)
}
