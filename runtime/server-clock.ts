import { setImmediate } from 'node:timers/promises'
import type { Cancel, Clock } from '../core/clock.ts'

/** Timers look at the clock again at least this often, in case it was set forward. */
const LONGEST_TIMER_MS = 10_000
/** If the server's clock is set back, this one stands still for no longer than this at each sync. */
const MAX_STEP_BACK_MS = 50

/** MySQL's time plus a monotonic delta, so that the hosts of an app agree whatever their own clocks say. */
export class ServerClock implements Clock {
  readonly #readServer: () => Promise<number>
  #offset: number | undefined
  #last = 0

  constructor(readServer: () => Promise<number>) {
    this.#readServer = readServer
  }

  /** Call it before any use. It counts from the answer's arrival, so the clock is never ahead of the server's. */
  async sync(): Promise<void> {
    const offset = (await this.#readServer()) - performance.now()
    this.#offset = Math.max(offset, (this.#offset ?? offset) - MAX_STEP_BACK_MS)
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

  breathe(): Promise<void> {
    return setImmediate()
  }
}
