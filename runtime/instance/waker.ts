import type { Cancel, Clock } from '../../core/clock.ts'

/** Lets a loop sleep until a time, or until something happens. */
export class Waker {
  readonly #clock: Clock
  #resolve: (() => void) | undefined
  #alarmAt = Infinity
  #cancel: Cancel | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** A wake before this call is not remembered, so look for work and sleep without an `await` between. */
  sleepUntil(time: number): Promise<void> {
    if (time !== this.#alarmAt) {
      this.cancelAlarm()
      this.#alarmAt = time
      if (time < Infinity) {
        this.#cancel = this.#clock.at(time, () => {
          this.#alarmAt = Infinity
          this.wake()
        })
      }
    }
    return new Promise((resolve) => {
      this.#resolve = resolve
    })
  }

  wake(): void {
    this.#resolve?.()
    this.#resolve = undefined
  }

  cancelAlarm(): void {
    this.#cancel?.()
    this.#alarmAt = Infinity
  }
}
