import { setImmediate } from 'node:timers/promises'
import type { Cancel, Clock } from '../core/clock.ts'
import { UnavailableError } from '../core/errors.ts'
import { breatheIfDue } from '../core/event-loop.ts'

/** Timers look at the clock again at least this often, in case it was set forward. */
const LONGEST_TIMER_MS = 10_000
/** If the server's clock is set back, this one stands still for no longer than this at each sync. */
const MAX_STEP_BACK_MS = 1000
/** An answer that took longer may be this much out of date, so the question is asked again. */
const SLOW_ANSWER_MS = 50
const MOST_QUESTIONS = 5

/** MySQL's time plus a monotonic delta, so that the hosts of an app agree whatever their own clocks say. */
export class ServerClock implements Clock {
  readonly #readServer: () => Promise<number>
  #offset: number | undefined
  #last = 0

  constructor(readServer: () => Promise<number>) {
    this.#readServer = readServer
  }

  /** Call it before any use. It rejects while this clock is still ahead of a server's that was set back. */
  async sync(): Promise<void> {
    // Counted from the answer's arrival, each offset is too low if anything, so the highest is the best.
    let offset = Number.NEGATIVE_INFINITY
    for (let asked = 0, slow = true; slow && asked < MOST_QUESTIONS; asked++) {
      const askedAt = performance.now()
      offset = Math.max(offset, (await this.#readServer()) - performance.now())
      slow = performance.now() - askedAt > SLOW_ANSWER_MS
    }
    this.#offset = Math.max(offset, (this.#offset ?? offset) - MAX_STEP_BACK_MS)
    if (this.#offset - offset <= MAX_STEP_BACK_MS) return
    throw new UnavailableError(
      'CLOCK_SET_BACK',
      "MySQL's clock was set back. This instance runs slow until they agree, and may fire early a deadline that it " +
        'takes over from an instance started since. Restart it to agree at once.',
    )
  }

  now(): number {
    this.#last = Math.max(this.#last, (this.#offset ?? 0) + performance.now())
    return this.#last
  }

  at(time: number, callback: () => void): Cancel {
    let timer: NodeJS.Timeout
    const arm = (): void => {
      const waitMs = Math.min(Math.max(1, Math.ceil(time - this.now())), LONGEST_TIMER_MS)
      timer = setTimeout(() => (this.now() >= time ? callback() : arm()), waitMs)
    }
    arm()
    return () => clearTimeout(timer)
  }

  readonly breatheIfDue = breatheIfDue

  breathe(): Promise<void> {
    return setImmediate()
  }
}
