import type { Topology } from '../../index.ts'

/** A job, with its input and its model, for one run in one world. */
export interface Scenario {
  readonly topology: Topology
  /** One round's input, and whatever an operator does meanwhile. */
  play(): void
  /** Called once the faults are over and the instances have recovered. Throws at the first promise broken. */
  check(): Promise<void>
}
