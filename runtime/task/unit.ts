import { RecordError, StopError } from '../../core/errors.ts'
import type { Headers } from '../../core/headers.ts'
import { MAX_FAN_OUT, MAX_FAN_OUT_BYTES } from '../../core/limits.ts'
import type { TableRow } from '../../core/table-row.ts'
import type { KeptRecord } from '../../processors/processor.ts'
import type { Deadline } from '../../state/backend.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { QueuedRecord } from '../../state/queue/chunk.ts'
import type { QueueStep, TableStep } from '../../topology/step.ts'
import type { Destination } from '../plan.ts'
import type { OutgoingRecord } from '../record-batch.ts'
import type { Arrival } from './inputs.ts'
import type { Measurement } from './tally.ts'

/** A call of a processor or a punctuator. It waits until its state is loaded. */
export interface ProcessorCall {
  readonly kind: 'call'
  /** If not, the next load gets closer. */
  ready(now: number): boolean
  run(now: number): void
}

export interface Emit extends OutgoingRecord {
  readonly kind: 'emit'
  readonly destination: Destination
  readonly partition: number
  /** As `sizeAlone` counts. */
  readonly size: number
}

export interface RowEmit {
  readonly kind: 'row'
  readonly step: TableStep
  readonly row: TableRow
  /** In memory. */
  readonly size: number
  readonly key: string | null
  readonly timestamp: number
  readonly headers: Headers
  /** Set if the row is that of a dead letter. */
  readonly letter: DeadLetter | undefined
}

export interface Enqueue {
  readonly kind: 'enqueue'
  readonly step: QueueStep
  readonly record: QueuedRecord
  /** In memory. */
  readonly size: number
}

/** A record that a step has kept, and now gives up. */
export interface Rejection {
  readonly kind: 'reject'
  readonly step: string
  readonly key: string | null
  readonly record: KeptRecord<unknown>
  readonly error: unknown
  /** The idempotency key of its call. */
  readonly call?: string
}

/** A dead letter or a parked record, run again. */
export interface Rerun {
  readonly kind: 'letter'
  readonly letter: DeadLetter
}

/** A value that a step has let go of. */
export interface Release {
  readonly kind: 'release'
  readonly step: string
  readonly key: string | null
  readonly make: () => unknown
  readonly from: Omit<KeptRecord<unknown>, 'value'> | undefined
}

/** What happens only if the whole unit succeeds. */
export type Effect =
  | Emit
  | RowEmit
  | Enqueue
  | Rejection
  | Release
  | { readonly kind: 'count'; readonly name: string }
  | { readonly kind: 'measure'; readonly measurement: Measurement }
  | { readonly kind: 'schedule'; readonly deadlines: DeadlineCache; readonly key: string; readonly dueAt?: number }

export interface Punctuation {
  readonly kind: 'punctuation'
  readonly step: string
  readonly punctuator: string
  readonly key: string | null
  /** The deadline that came due. The call is void if an earlier unit has moved it. */
  readonly due?: { readonly deadlines: DeadlineCache; readonly deadline: Deadline }
}

export interface Failure {
  readonly step: string
  readonly error: unknown
}

const NO_ACTIONS: never[] = []

/** Work that succeeds or is dead-lettered as a whole: a record, a punctuator call, a released value or a letter. */
export class Unit {
  readonly origin: Arrival | Punctuation | Release | Rerun
  readonly firstStep: string
  /** Its part of the log of `StepCounts`, from before it ran. */
  countsFrom = 0
  countsTo = 0
  /** What the code now running has asked for, in order. */
  actions: (ProcessorCall | Effect)[] = NO_ACTIONS
  /** The step now running. */
  step: string
  /** It stands even if the user's code catches the error. */
  failure: Failure | undefined
  /** Set if its record has an event time of its own. */
  eventTime: number | undefined
  /** Its record has been a dead letter or waited behind one, here or at an earlier step. */
  delayed: boolean
  emittedBytes = 0
  #added = 0

  constructor(origin: Unit['origin'], step: string) {
    this.origin = origin
    this.delayed = origin.kind === 'letter'
    this.firstStep = this.step = step
  }

  /** Whether it began by going into its first step, and not inside it. */
  get entered(): boolean {
    const { origin } = this
    return origin.kind === 'letter'
      ? 'topic' in origin.letter.origin || 'as' in origin.letter.origin
      : origin.kind === 'record'
  }

  /** How often its record has been redriven, this time included. */
  get attempts(): number {
    const { origin } = this
    return origin.kind === 'letter' ? origin.letter.attempts + Number(origin.letter.state !== 'parked') : 0
  }

  add(action: ProcessorCall | Effect): void {
    if (action.kind === 'emit' || action.kind === 'row' || action.kind === 'enqueue') this.emittedBytes += action.size
    if (++this.#added > MAX_FAN_OUT || this.emittedBytes > MAX_FAN_OUT_BYTES) {
      const limits = `${MAX_FAN_OUT} outputs and calls, and ${MAX_FAN_OUT_BYTES} bytes`
      throw this.fail(new RecordError('FAN_OUT_TOO_LARGE', `One record or punctuator call is limited to ${limits}.`))
    }
    // Most units have one action, and a first push would make room for seventeen.
    if (this.#added === 1) this.actions = [action]
    else this.actions.push(action)
  }

  fail<E>(error: E): E {
    if (!this.failure || error instanceof StopError) this.failure = { step: this.step, error }
    return error
  }
}

/** Lets a task's steps find the unit that they work for. */
export interface Scope {
  unit: Unit
}

export function punctuationUnit(origin: Omit<Punctuation, 'kind'>, call: ProcessorCall): Unit {
  const unit = new Unit({ kind: 'punctuation', ...origin }, origin.step)
  unit.add(call)
  return unit
}
