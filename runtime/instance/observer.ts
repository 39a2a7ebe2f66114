import type { CallOutcome } from '../calls/gate.ts'
import type { Tally } from '../task/tally.ts'

/** The parts of a checkpoint, in order. */
export type Phase = 'encode' | 'mysql' | 'produce' | 'commit'

/** Hears what an instance does. */
export interface Observer {
  /** The work is durable in MySQL. */
  counted(tally: Tally): void
  finished(phase: Phase, ms: number): void
  /** `waitedMs` is the wait for a slot, and `tookMs` the call's own time. */
  called(dependency: string, outcome: CallOutcome, waitedMs: number, tookMs: number): void
  rebalanced(): void
  /** Something will be tried again. */
  failed(code: string): void
}
