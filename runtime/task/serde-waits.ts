import type { Clock } from '../../core/clock.ts'
import { MillraceError, messageOf, UnavailableError } from '../../core/errors.ts'
import type { Serde } from '../../core/serde.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import type { SourceStep } from '../../topology/step.ts'
import type { Plan, StagePlan } from '../plan.ts'
import { type Encoder, encodersOf, prepareEncoders, prepareRecord } from '../prepare-serdes.ts'
import type { Arrival } from './inputs.ts'

const RETRY_MS = 1000

export interface SerdeHost {
  readonly plan: Plan
  readonly clock: Clock
  /** Serdes must change nothing outside the process. */
  readonly offline?: boolean
  wake(): void
}

/** Keeps a task from using a serde that is not prepared, without holding up other tasks. */
export class SerdeWaits {
  /** Whether any input's serde may have to be waited for. */
  readonly checksInput: boolean
  /** Until then the task can do nothing. */
  canEncode: boolean
  /** Why the last wait failed, until one succeeds. */
  problem: MillraceError | undefined
  /** When the task should take a step, to try again or to report `problem`. */
  dueAt = Infinity
  /** No record can be read for now. */
  waiting = false
  readonly #host: SerdeHost
  readonly #stagePlan: StagePlan
  readonly #encoders: readonly Encoder[]
  #retryAt = Infinity

  constructor(host: SerdeHost, stagePlan: StagePlan) {
    this.#host = host
    this.#stagePlan = stagePlan
    this.#encoders = encodersOf(
      stagePlan.stage,
      [...host.plan.stages.values()].map(({ stage }) => stage),
    )
    const serdes = stagePlan.stage.sources.flatMap(({ topic }) => [topic.key, topic.value])
    this.checksInput = serdes.some(({ prepareDecode }) => prepareDecode)
    this.canEncode = this.#passes(() => prepareEncoders(this.#encoders, host.offline ?? false))
  }

  /** Call it at the start of each step. */
  review(now: number): void {
    if (this.#retryAt <= now) {
      this.#retryAt = Infinity
      this.waiting = false
    }
    this.dueAt = this.#retryAt
    if (this.waiting || this.canEncode) return
    this.canEncode = this.#passes(() => prepareEncoders(this.#encoders, this.#host.offline ?? false))
  }

  /** If not, it is `waiting`. */
  canDecode({ feed, raw }: Arrival): boolean {
    return this.#passes(() => prepareRecord(this.#serdesOf(feed.input.step), raw))
  }

  /** An operator has asked for these, so they are waited for within the step. A rejection stops the task for a while. */
  prepareLetter({ origin, key, patch, value }: DeadLetter): Promise<unknown> | undefined {
    const input = 'topic' in origin && this.#stagePlan.inputs.find(({ topic }) => topic.name === origin.topic)
    if (!input) return undefined
    return prepareRecord(this.#serdesOf(input.step), { key, value: patch ?? value })?.catch((error) => {
      throw new MillraceError(Object(error).code ?? 'SERDE_UNAVAILABLE', messageOf(error))
    })
  }

  #serdesOf({ internal, topic }: SourceStep): { key: Serde<string>; value: Serde<unknown> } {
    return internal ? { key: this.#stagePlan.placement.serde, value: topic.value } : topic
  }

  #passes(prepare: () => Promise<unknown> | undefined): boolean {
    const wait = prepare()
    if (!wait) {
      this.problem = undefined
      return true
    }
    this.waiting = true
    wait.then(
      () => this.#end(undefined),
      (error) =>
        this.#end(error instanceof MillraceError ? error : new UnavailableError('SERDE_UNAVAILABLE', messageOf(error))),
    )
    return false
  }

  #end(problem: MillraceError | undefined): void {
    this.problem = problem
    this.dueAt = this.#host.clock.now()
    this.#retryAt = this.dueAt + (problem ? RETRY_MS : 0)
    this.#host.wake()
  }
}
