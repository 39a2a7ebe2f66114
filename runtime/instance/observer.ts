import type { Tally } from '../task/tally.ts'

/** The parts of a checkpoint, in order. */
export const PHASES = ['encode', 'mysql', 'produce', 'commit'] as const
export type Phase = (typeof PHASES)[number]

/** Hears what an instance does. */
export interface Observer {
  /** The work is durable in MySQL. */
  counted(tally: Tally): void
  finished(phase: Phase, ms: number): void
  rebalanced(): void
  /** Something will be tried again. */
  failed(code: string): void
}
