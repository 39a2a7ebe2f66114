import { RecordError } from '../../core/errors.ts'
import type { Serde } from '../../core/serde.ts'
import { decodeEdited } from '../../core/stored-value.ts'
import { rowFromJson } from '../../core/table-row.ts'
import type { AnyRecord } from '../../processors/operator.ts'
import type { DeadLetter, StepOrigin } from '../../state/dead-letter.ts'
import type { Step } from '../../topology/step.ts'
import { decode } from './decode.ts'
import type { ProcessorCalls } from './processor-calls.ts'
import type { ProcessorCall } from './unit.ts'

export function noLongerThere(what: string): RecordError {
  return new RecordError('NO_SUCH_STEP', `The letter began at ${what}, which its stage no longer has.`)
}

/** The record as it was at `step`, with any patch. */
export function decodeLetter(step: Step, letter: DeadLetter, now: number, stageKeys: Serde<string>): AnyRecord {
  const { origin, key, timestamp, headers, patch: value = letter.value } = letter
  if (step.role === 'source' && !step.internal)
    return decode(step, { key, value, timestamp, headers, offset: 0 }, now, stageKeys)
  if (!value) throw new RecordError('NO_VALUE', 'The letter has no value. Redrive it with one.')
  const record = { key: key && (step.role === 'source' ? stageKeys.decode(key) : key.toString()), timestamp, headers }
  if (step.role !== 'table') return { ...record, value: decodeEdited(value) }
  const row = rowFromJson(step.table, value)
  return { ...record, value: (origin as StepOrigin).as === 'delete' ? step.table.delete(row as never) : row }
}

/** A call, as of now, of the punctuator that failed. */
export function refire(calls: ProcessorCalls | undefined, { origin, key }: DeadLetter, now: number): ProcessorCall {
  const { punctuator = '' } = origin as StepOrigin
  const { keyed = {}, periodic = {} } = calls?.station.step.processor.punctuators ?? {}
  if (!calls || !Object.hasOwn(key ? keyed : periodic, punctuator)) throw noLongerThere(`punctuator "${punctuator}"`)
  const dueAt = calls.station.timers.get(punctuator)?.reached ?? now
  return key ? calls.keyed(punctuator, key.toString(), dueAt, now) : calls.periodic(periodic[punctuator], now)
}
