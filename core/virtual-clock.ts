import { setImmediate } from 'node:timers/promises'
import TinyQueue from 'tinyqueue'
import type { Cancel, Clock } from './clock.ts'

interface Alarm {
  readonly time: number
  readonly order: number
  callback: (() => void) | undefined
}

/** A clock that moves only when told to. It suits code whose only waits are promises and this clock. */
export class VirtualClock implements Clock {
  readonly #alarms = new TinyQueue<Alarm>([], (a, b) => a.time - b.time || a.order - b.order)
  readonly #rest: () => Promise<void>
  #now: number
  #order = 0

  /** `rest` resolves once the work in progress can go no further without time passing. */
  constructor(now: number, rest: () => Promise<void> = setImmediate) {
    this.#rest = rest
    this.#now = now
  }

  now(): number {
    return this.#now
  }

  get nextAlarm(): number {
    while (this.#alarms.length > 0 && !this.#alarms.peek()?.callback) this.#alarms.pop()
    return this.#alarms.peek()?.time ?? Infinity
  }

  at(time: number, callback: () => void): Cancel {
    const alarm: Alarm = { time, order: this.#order++, callback }
    this.#alarms.push(alarm)
    return () => {
      alarm.callback = undefined
    }
  }

  async breathe(): Promise<void> {}

  /** Stops at each alarm on the way, and lets all the work that it starts finish before moving on. */
  async advanceTo(time: number): Promise<void> {
    await this.#rest()
    for (let next = this.#alarms.peek(); next && next.time <= Math.max(time, this.#now); next = this.#alarms.peek()) {
      this.#alarms.pop()
      if (!next.callback) continue
      this.#now = Math.max(this.#now, next.time)
      next.callback()
      await this.#rest()
    }
    this.#now = Math.max(this.#now, time)
  }

  /** Lets all work that needs no time to pass finish. */
  settle(): Promise<void> {
    return this.advanceTo(this.#now)
  }
}
