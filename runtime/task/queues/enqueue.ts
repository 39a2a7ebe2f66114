import { NO_HEADERS } from '../../../core/headers.ts'
import { encodeValue } from '../../../core/stored-value.ts'
import { recordBytes } from '../../../state/queue/chunk.ts'
import type { QueueStep } from '../../../topology/step.ts'
import { copyHeaders } from '../dead-letter.ts'
import { marked } from '../delay-mark.ts'
import type { StepCounts } from '../step-counts.ts'
import type { Receive } from '../step-flow.ts'
import { countName } from '../tally.ts'
import type { Scope, Unit } from '../unit.ts'

/** A redrive is the same call again, unless an operator has changed its value. */
function earlierCall({ origin }: Unit, step: string): string | undefined {
  if (origin.kind !== 'letter' || origin.letter.patch) return undefined
  const began = origin.letter.origin
  return 'step' in began && began.step === step ? began.call : undefined
}

/** The way into a step that keeps a queue. The record joins it if its whole unit succeeds. */
export function enqueuer(step: QueueStep, scope: Scope, counts: StepCounts, newId: () => string): Receive {
  const waiting = counts.counter(countName('waiting', step.name))
  const prefix = step.kind === 'mapAsync' ? newId() : undefined
  let made = 0
  return ({ key, value, timestamp, headers }) => {
    const { unit } = scope
    const record = {
      id: prefix === undefined ? '' : (earlierCall(unit, step.name) ?? `${prefix}-${++made}`),
      key,
      timestamp,
      headers: marked(unit, headers.length === 0 ? NO_HEADERS : copyHeaders(headers)),
      redrives: unit.attempts,
      text: encodeValue(value),
    }
    unit.add({ kind: 'enqueue', step, record, size: recordBytes(record) })
    counts.add(waiting, 1)
  }
}
