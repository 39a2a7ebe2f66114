import type { Clock } from '../../core/clock.ts'
import type { Logger } from '../../core/logger.ts'
import type { Backend } from '../../state/backend.ts'
import type { Plan } from '../plan.ts'
import type { RawRecord } from '../record-batch.ts'
import type { Transport } from '../transport.ts'
import type { Observer } from './observer.ts'

/** What an instance runs on. A live app and the test driver differ in this alone. */
export interface Host {
  readonly plan: Plan
  readonly backend: Backend
  readonly transport: Transport
  readonly clock: Clock
  readonly logger: Logger
  readonly observer: Observer
  readonly tuning: Tuning
  newId(): string
  screen?(raw: RawRecord): void
}

export interface Tuning {
  /** For caches, fetched records and work not yet checkpointed. */
  readonly memoryBytes: number
  /** The longest that finished work waits for its checkpoint under backlog. */
  readonly checkpointMs: number
  readonly sessionTimeoutMs: number
  /** How long chores wait, in the hope that other work makes them needless or shares their cost. */
  readonly lingerMs: number
}

export const DEFAULT_TUNING: Tuning = {
  memoryBytes: 256 * 1024 * 1024,
  checkpointMs: 500,
  sessionTimeoutMs: 10_000,
  lingerMs: 20,
}
