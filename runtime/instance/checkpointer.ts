import { StopError } from '../../core/errors.ts'
import { type StagePlan, upstreamOf } from '../plan.ts'
import type { Membership } from '../transport.ts'
import type { Budget } from './budget.ts'
import { checkpoint } from './checkpoint.ts'
import { CHECKPOINTING } from './problems.ts'
import type { WorkingSeat } from './seat.ts'
import type { Seats } from './seats.ts'
import { TableWaits } from './table-waits.ts'
import { type TakeoverParts, takeOver } from './takeover.ts'

const FIRST_BACKOFF_MS = 25
const LONGEST_BACKOFF_MS = 1000
/** Under backlog, a checkpoint waits this many times as long as the last one took, and at least this share of the limit. */
const DELAY_PER_COST = 6
const LEAST_DELAY = 1 / 6

export interface CheckpointerParts extends TakeoverParts {
  readonly seats: Seats
  readonly budget: Budget
}

/** Decides when to take over, checkpoint, clear outboxes and release. One of these is in flight at a time. */
export class Checkpointer {
  busy = false
  /** No task may take a step meanwhile. */
  cutting = false
  readonly #tableWaits: TableWaits
  readonly #parts: CheckpointerParts
  /** Stages whose offsets a later stage may be waiting for. */
  readonly #upstream: ReadonlySet<StagePlan>
  #notBefore = 0
  #backoffMs = 0
  #lastCutAt = 0
  #delayMs: number

  constructor(parts: CheckpointerParts) {
    const { plan } = parts.host
    this.#parts = parts
    this.#tableWaits = new TableWaits(parts)
    this.#delayMs = this.#delayAfter(0)
    this.#upstream = new Set([...plan.stages.values()].flatMap((stagePlan) => upstreamOf(plan, stagePlan)))
  }

  /** Call it between steps. Starts what is due, or returns when to ask again if nothing happens first. */
  tick(now: number, working: readonly WorkingSeat[]): number {
    return Math.min(this.#tableWaits.tick(now), this.#startDue(now, working))
  }

  /** Call it between steps, until it returns true: the tasks are then checkpointed and given up, as far as they can be. */
  drain(working: readonly WorkingSeat[]): boolean {
    const { seats, host } = this.#parts
    if (this.busy) return false
    if (!seats.membership || working.length === 0) return true
    if (working.some(({ task }) => task.dirty)) this.#checkpoint(working, seats.membership)
    else {
      for (const seat of working) {
        seat.verifiedIn = undefined
        seat.released = true
      }
      this.#start(host.backend.release(working.map(({ claim }) => claim)))
    }
    return false
  }

  #startDue(now: number, working: readonly WorkingSeat[]): number {
    const { seats, host, budget } = this.#parts
    const { membership } = seats
    if (this.busy || !membership) return Infinity

    let takeoverAt = Infinity
    if (working.length < seats.all.length) {
      const { vacant } = seats
      takeoverAt = Math.max(this.#notBefore, Math.min(...vacant.map(({ retryAt }) => retryAt)))
      const due = vacant.filter(({ retryAt }) => retryAt <= now)
      if (takeoverAt <= now) return this.#start(takeOver(this.#parts, due, membership))
    }

    let publishedAt = Infinity
    let checkpointAt = Infinity
    let awaited = false
    let caughtUp = true
    for (const seat of working) {
      const { task } = seat
      if (task.dirty) {
        checkpointAt = Math.min(
          checkpointAt,
          task.lettersDue || task.queues.needsCheckpoint ? now : this.#lastCutAt + this.#delayMs,
        )
        awaited ||= host.tuning.eager || this.#upstream.has(seat.stagePlan)
      } else publishedAt = Math.min(publishedAt, seat.publishedAt ?? Infinity)
      caughtUp &&= !task.isBusy(now)
    }
    const clearAt = Math.max(this.#notBefore, publishedAt + host.tuning.clearMs)
    if (clearAt <= now) return this.#start(this.#clear(working))
    if ((awaited && caughtUp) || checkpointAt <= now || unsavedBytes(working) >= budget.checkpointBytes) {
      return this.#checkpoint(working, membership)
    }
    return Math.min(takeoverAt, clearAt, checkpointAt)
  }

  #checkpoint(working: readonly WorkingSeat[], membership: Membership): number {
    const { host, publishing } = this.#parts
    this.#lastCutAt = host.clock.now()
    const dirty = working.filter(({ task }) => task.dirty)
    this.cutting = true
    const onCut = (): void => {
      this.cutting = false
      host.wake()
    }
    const stored = checkpoint({ host, publishing, tableWaits: this.#tableWaits }, dirty, membership, onCut).then(() => {
      this.#delayMs = this.#delayAfter(host.clock.now() - this.#lastCutAt)
    })
    // The takeover that follows finds which task's output is at fault.
    return this.#start(stored.catch((error) => (error instanceof StopError ? undefined : Promise.reject(error))))
  }

  /** A costly checkpoint writes many rows, and waiting longer folds more updates into each. */
  #delayAfter(tookMs: number): number {
    const { checkpointDelayMs } = this.#parts.host.tuning
    return Math.min(Math.max(DELAY_PER_COST * tookMs, LEAST_DELAY * checkpointDelayMs), checkpointDelayMs)
  }

  async #clear(working: readonly WorkingSeat[]): Promise<void> {
    const seats = working.filter(({ task, publishedAt }) => publishedAt !== undefined && !task.dirty)
    await this.#parts.host.backend.clearOutboxes(seats.map(({ claim }) => claim))
    for (const seat of seats) seat.publishedAt = undefined
  }

  #start(work: Promise<void>): number {
    const { host, problems } = this.#parts
    this.busy = true
    const end = (backoffMs: number): void => {
      this.#backoffMs = backoffMs
      this.#notBefore = host.clock.now() + backoffMs
      this.busy = false
      host.wake()
    }
    work.then(
      () => {
        problems.passed(CHECKPOINTING)
        end(0)
      },
      (error) => {
        problems.failed(CHECKPOINTING, error)
        end(Math.min(Math.max(FIRST_BACKOFF_MS, 2 * this.#backoffMs), LONGEST_BACKOFF_MS))
      },
    )
    return Infinity
  }
}

export function unsavedBytes(seats: readonly WorkingSeat[]): number {
  return seats.reduce((sum, { task }) => sum + (task.dirty ? task.dirtyBytes : 0), 0)
}
