import { StopError } from '../../core/errors.ts'
import type { Membership } from '../transport.ts'
import type { Budget } from './budget.ts'
import { checkpoint } from './checkpoint.ts'
import { CHECKPOINTING } from './problems.ts'
import type { WorkingSeat } from './seat.ts'
import type { Seats } from './seats.ts'
import { type TakeoverParts, takeOver } from './takeover.ts'

const FIRST_BACKOFF_MS = 25
const LONGEST_BACKOFF_MS = 1000
/** In lingers. Under steady traffic the next checkpoint replaces an outbox sooner than this. */
const CLEAR_AFTER = 5

export interface CoordinatorParts extends TakeoverParts {
  readonly seats: Seats
  readonly budget: Budget
}

/** Decides when to take over, checkpoint, clear outboxes and release. One of these is in flight at a time. */
export class Coordinator {
  busy = false
  readonly #parts: CoordinatorParts
  #notBefore = 0
  #backoffMs = 0
  #lastCutAt = 0

  constructor(parts: CoordinatorParts) {
    this.#parts = parts
  }

  /** Call it between steps. Starts what is due, or returns when to ask again if nothing happens first. */
  tick(now: number, working: readonly WorkingSeat[]): number {
    const { seats, host, budget } = this.#parts
    const { membership } = seats
    if (this.busy || !membership) return Infinity

    const { vacant } = seats
    const takeoverAt = Math.max(this.#notBefore, Math.min(...vacant.map(({ retryAt }) => retryAt)))
    if (takeoverAt <= now) {
      return this.#start(
        takeOver(
          this.#parts,
          vacant.filter(({ retryAt }) => retryAt <= now),
          membership,
        ),
      )
    }

    const published = working.filter(({ task, publishedAt }) => publishedAt !== undefined && !task.dirty)
    const oldest = Math.min(...published.map(({ publishedAt = 0 }) => publishedAt))
    const clearAt = Math.max(this.#notBefore, oldest + CLEAR_AFTER * host.tuning.lingerMs)
    if (clearAt <= now) return this.#start(this.#clear(published))

    const dirty = working.filter(({ task }) => task.dirty)
    const checkpointAt = dirty.length > 0 ? this.#lastCutAt + host.tuning.checkpointMs : Infinity
    const caughtUp = !working.some(({ task }) => !task.paused && (task.lagging || task.schedule.dueAt <= now))
    if (dirty.length > 0 && (caughtUp || checkpointAt <= now || unsavedBytes(dirty) >= budget.checkpointBytes)) {
      return this.#checkpoint(dirty, membership)
    }
    return Math.min(takeoverAt, clearAt, checkpointAt)
  }

  /** Call it between steps, until it returns true: the tasks are then checkpointed and given up, as far as they can be. */
  drain(working: readonly WorkingSeat[]): boolean {
    const { seats, host } = this.#parts
    if (this.busy) return false
    if (!seats.membership || working.length === 0) return true
    const dirty = working.filter(({ task }) => task.dirty)
    if (dirty.length > 0) this.#checkpoint(dirty, seats.membership)
    else {
      for (const seat of working) seat.verifiedIn = undefined
      this.#start(host.backend.release(working.map(({ claim }) => claim)))
    }
    return false
  }

  #checkpoint(seats: readonly WorkingSeat[], membership: Membership): number {
    const { host, publishing } = this.#parts
    this.#lastCutAt = host.clock.now()
    const stored = checkpoint(host, publishing, seats, membership)
    // The takeover that follows finds which task's output is at fault.
    return this.#start(stored.catch((error) => (error instanceof StopError ? undefined : Promise.reject(error))))
  }

  async #clear(seats: readonly WorkingSeat[]): Promise<void> {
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
