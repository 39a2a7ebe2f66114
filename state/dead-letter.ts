import { pagesOf } from './pages.ts'
import type { TaskId } from './task-id.ts'

/** An operator may redrive or discard an `open` one. A task then finds it in the state of that name. */
export const UNRESOLVED = ['open', 'redrive', 'discard'] as const
/** `superseded` is a refused row that a later row of its key has replaced. */
export const RESOLVED = ['redriven', 'discarded', 'superseded'] as const
/** `parked` is a record that did not fail, and waits behind one that did. */
export const LETTER_STATES = [...UNRESOLVED, 'parked', ...RESOLVED] as const
export type LetterState = (typeof LETTER_STATES)[number]

/** The code of a record that is parked for its key's new owner. */
export const MOVED = 'MOVED'

export interface StepOrigin {
  readonly step: string
  readonly punctuator?: string
  /** Set if the value was going into the step, not coming out of it. `delete` is a table's row that is to go. */
  readonly as?: 'input' | 'delete'
  /** The idempotency key of the call that was given up. */
  readonly call?: string
}

export interface LetterContent {
  readonly step: string
  readonly code: string
  readonly error: string
  readonly failedAt: number
  /** Where the unit of work began, and so where a redrive enters. */
  readonly origin: { readonly topic: string; readonly partition: number; readonly offset: number } | StepOrigin
  readonly timestamp: number
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: readonly (readonly [name: string, value: Buffer | null])[]
  /** How many redrives have failed. */
  readonly attempts: number
  /** Until it is resolved: what it holds up, or if it is parked, what it waits for. */
  readonly hold?: string
  /** Until it is resolved: the `rowHash` of a row that any later one supersedes. */
  readonly row?: string
}

export interface NewDeadLetter extends LetterContent {
  /** Set if it was stored before, and has failed again or changed its task. Its record, origin and turn then stay. */
  readonly id?: number
  readonly state: LetterState
  /** A task takes letters in order of this, then of id. What has come further through the stage is older. */
  readonly turn: number
}

export interface DeadLetter extends LetterContent, TaskId {
  /** Rises within a task. */
  readonly id: number
  readonly state: LetterState
  /** What a redrive sends in place of `value`. */
  readonly patch?: Buffer
  readonly resolvedAt?: number
}

export interface Resolution {
  readonly id: number
  readonly state: 'redriven' | 'discarded'
}

export interface LetterFilter {
  readonly states?: readonly LetterState[]
  readonly ids?: readonly number[]
  readonly step?: string
  readonly code?: string
  readonly key?: Buffer
  /** Bytes that its key or its value holds. */
  readonly contains?: Buffer
  readonly task?: TaskId
  readonly failedBy?: number
  readonly attemptsBelow?: number
}

export interface DueLetters {
  readonly letters: readonly DeadLetter[]
  /** More may be due. */
  readonly full: boolean
}

/** One app's dead letters. Tasks add and resolve them in their checkpoints. */
export interface DeadLetterStore {
  /** In order of id. */
  read(filter: LetterFilter, after: number, limit: number): Promise<DeadLetter[]>
  readIds(filter: LetterFilter, after: number, limit: number): Promise<number[]>
  /** Leaves out the states that have none. */
  count(filter: LetterFilter): Promise<Partial<Record<LetterState, number>>>
  /** Changes those that are open. */
  askRedrive(ids: readonly number[], patch?: Buffer): Promise<void>
  /** Discards those that are open or wait for a redrive. One that holds records up is left to its task. */
  askDiscard(ids: readonly number[]): Promise<void>
  /** The tasks that have been asked to redrive or discard. */
  readAsked(): Promise<TaskId[]>
  /** What the task has been asked for, and what is parked behind no open letter, in turn. */
  readDue(task: TaskId, limit: number, maxBytes: number): Promise<DueLetters>
  readHolds(task: TaskId, states: readonly LetterState[]): Promise<string[]>
}

export const ID_PAGE = 1000

export function idPages(store: DeadLetterStore, filter: LetterFilter, size = ID_PAGE): AsyncIterable<number[]> {
  return pagesOf<number>(size, (last = 0) => store.readIds(filter, last, size))
}
