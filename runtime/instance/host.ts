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
  /** Serdes must change nothing outside the process. */
  readonly offline?: boolean
  newId(): string
  screen?(raw: RawRecord): void
  onOutput?(topic: string): void
  onCall?(settled: Promise<unknown>, timeoutMs: number): void
}

export interface Tuning {
  /** For caches, fetched records and work not yet checkpointed. */
  readonly memoryBytes: number
  /** The longest that finished work waits for its checkpoint under backlog. */
  readonly checkpointDelayMs: number
  readonly sessionTimeoutMs: number
  /** How long a published outbox is left for the next checkpoint to replace, before it is cleared. */
  readonly clearMs: number
  /** The least time between two questions to Kafka about a stage's catch-up. */
  readonly probeMs: number
  /** Whether an instance that has caught up checkpoints at once even if no later stage waits for the result. */
  eager: boolean
}

export const DEFAULT_TUNING: Tuning = {
  memoryBytes: 256 * 1024 * 1024,
  checkpointDelayMs: 3000,
  sessionTimeoutMs: 10_000,
  clearMs: 100,
  probeMs: 20,
  eager: true,
}
