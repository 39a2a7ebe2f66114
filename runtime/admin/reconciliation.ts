import type { StageOutline } from '../setup/outline.ts'
import { type Counts, parseCountName } from '../task/tally.ts'

/** Each end is a `Date`, milliseconds, or ISO 8601 text. Counts belong to the time of their checkpoint. */
export interface TimeRange {
  readonly from?: Date | number | string
  readonly to?: Date | number | string
}

/** It balances if `in` is the sum of the rest. */
export interface StepBalance {
  readonly step: string
  /** A redriven record comes in again. */
  readonly in: number
  readonly passed: number
  /** By reason. */
  readonly dropped: Readonly<Record<string, number>>
  /** By code. */
  readonly deadLettered: Readonly<Record<string, number>>
  /** In the step's state, or parked behind a dead letter. Over a range, it is the change. */
  readonly waiting: number
}

export interface InputBalance {
  readonly topic: string
  readonly read: number
  /** Offsets passed over unread, as after `millrace resolve skip`. */
  readonly skipped: number
  /** How far Kafka's offsets are ahead now. Transaction markers take offsets too. */
  readonly unread: number
}

export interface Reconciliation {
  /** The range, widened to the times for which counts are kept. */
  readonly from?: number
  readonly to?: number
  readonly steps: readonly StepBalance[]
  readonly inputs: readonly InputBalance[]
  /** Empty if everything adds up. */
  readonly imbalances: readonly string[]
}

const STEP_KINDS = ['in', 'passed', 'dropped', 'dead-lettered', 'waiting', 'parked']

export function sumOf(counts: Iterable<number>): number {
  return [...counts].reduce((sum, count) => sum + count, 0)
}

/** The topology's steps in order, then those of earlier topologies that have counts. */
export function stepBalances(outline: readonly StageOutline[], counts: Counts): StepBalance[] {
  const entries = Object.entries(counts)
    .map(([name, count]) => ({ ...parseCountName(name), count }))
    .filter(({ kind, count }) => STEP_KINDS.includes(kind) && count !== 0)
  const byStep = Map.groupBy(entries, ({ subject }) => subject)
  const names = new Set([...outline.flatMap(({ steps }) => steps.map(({ name }) => name)), ...byStep.keys()])
  return [...names].map((step) => {
    const byReason = (wanted: string): Record<string, number> =>
      Object.fromEntries(
        (byStep.get(step) ?? []).filter(({ kind }) => kind === wanted).map(({ reason, count }) => [reason, count]),
      )
    const total = (kind: string): number => sumOf(Object.values(byReason(kind)))
    return {
      step,
      in: total('in'),
      passed: total('passed'),
      dropped: byReason('dropped'),
      deadLettered: byReason('dead-lettered'),
      waiting: total('waiting') + total('parked'),
    }
  })
}

export function stepImbalances(steps: readonly StepBalance[]): string[] {
  return steps.flatMap(({ step, in: taken, passed, dropped, deadLettered, waiting }) => {
    const known = sumOf([passed, ...Object.values(dropped), ...Object.values(deadLettered), waiting])
    return known === taken ? [] : `Step "${step}" took in ${taken} records, and accounts for ${known}.`
  })
}
