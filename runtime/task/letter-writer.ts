import { MistimedRecordError } from '../../core/errors.ts'
import { encodeUnbounded } from '../../core/stored-value.ts'
import type { LetterContent } from '../../state/dead-letter.ts'
import type { Stage } from '../../topology/stage.ts'
import { MAIN_OUTLET } from '../../topology/step.ts'
import { type Cause, causeOf, recordOf, stepRecord } from './dead-letter.ts'
import type { Holds } from './holds.ts'
import type { Results } from './results.ts'
import type { StepCounts } from './step-counts.ts'
import { countName } from './tally.ts'
import type { Failure, Rejection, Unit } from './unit.ts'

/** Letters from further on in the stage take their turn first, since their records were read earlier. */
export function turnOf(
  { steps }: { readonly steps: readonly { readonly name: string }[] },
  origin: LetterContent['origin'],
): number {
  if ('topic' in origin) return 0
  return -2 * steps.findIndex(({ name }) => name === origin.step) - (origin.as ? 0 : 1)
}

function waitingAt(step: string, now: number): Cause {
  return { step, code: 'PARKED', error: 'It waits behind a dead letter.', failedAt: now }
}

/** Makes the dead letters of one task's units, and keeps its holds and counts in step with them. */
export class LetterWriter {
  readonly #stage: Stage
  readonly #holds: Holds
  readonly #counts: StepCounts

  constructor(stage: Stage, holds: Holds, counts: StepCounts) {
    this.#stage = stage
    this.#holds = holds
    this.#counts = counts
  }

  /** Call it as a unit begins to run. If it is a letter's, that is resolved unless it fails again. */
  begin({ origin, firstStep }: Unit, { tally, resolutions }: Results): void {
    if (origin.kind !== 'letter') return
    const { id, state, step } = origin.letter
    resolutions.push({ id, state: 'redriven' })
    if (state !== 'parked') tally.add(countName('redriven', firstStep), 1)
    else for (const kind of ['parked', 'in'] as const) tally.add(countName(kind, step), -1)
  }

  /** Returns the letter's code. */
  fail(unit: Unit, failure: Failure, now: number, results: Results): string {
    const { origin, firstStep, entered, attempts } = unit
    const record = recordOf(unit, now)
    const cause = causeOf(failure, now)
    const hold = failure.error instanceof MistimedRecordError ? undefined : this.#holds.of(origin)
    const id = origin.kind === 'letter' ? origin.letter.id : undefined
    const turn = turnOf(this.#stage, record.origin)
    results.addLetter({ ...record, ...cause, id, state: 'open', attempts, hold, turn })
    this.#counts.countFailure(results.tally, firstStep, entered, failure.step)
    this.#holds.add(hold)
    return cause.code
  }

  /** One that is parked already stays so. */
  park(unit: Unit, now: number, results: Results): void {
    const { origin, firstStep, entered } = unit
    const { id, state, attempts = 0 } = origin.kind === 'letter' ? origin.letter : {}
    if (state === 'parked') return
    if (state) results.tally.add(countName('redriven', firstStep), 1)
    const edges = entered ? [] : this.#stage.steps.find(({ name }) => name === firstStep)?.next
    const step = edges?.find(({ outlet }) => outlet === MAIN_OUTLET)?.step.name ?? firstStep
    const record = recordOf(unit, now)
    const [hold, turn] = [this.#holds.of(origin), turnOf(this.#stage, record.origin)]
    results.addLetter({ ...record, ...waitingAt(step, now), id, state: 'parked', attempts, hold, turn })
    results.tally.add(countName('in', step), 1)
  }

  reject({ step, key, record: kept, error, call }: Rejection, now: number, results: Results): void {
    const record = stepRecord({ step, as: 'input', ...(call && { call }) }, { ...kept, key }, () =>
      encodeUnbounded(kept.value),
    )
    const hold = this.#holds.ofKey(key)
    const letter = { ...record, attempts: kept.attempts ?? 0, hold, turn: turnOf(this.#stage, record.origin) }
    if (this.#holds.isHeld(hold)) results.addLetter({ ...letter, ...waitingAt(step, now), state: 'parked' })
    else results.addLetter({ ...letter, ...causeOf({ step, error }, now), state: 'open' })
    this.#holds.add(hold)
  }
}
