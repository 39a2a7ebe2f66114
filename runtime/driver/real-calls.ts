import { setImmediate } from 'node:timers/promises'

/** Users' calls run in real time. This keeps a virtual clock from moving while they do. */
export class RealCalls {
  #awaited = 0
  #onEnd: (() => void)[] = []

  /** A call that has not settled after `waitMs` is waited for no longer. */
  add(settled: Promise<unknown>, waitMs: number): void {
    const { promise: late, resolve } = Promise.withResolvers<void>()
    const timer = setTimeout(resolve, waitMs)
    this.#awaited++
    void Promise.race([settled, late]).then(() => {
      clearTimeout(timer)
      this.#awaited--
      for (const wake of this.#onEnd.splice(0)) wake()
    })
  }

  async rest(): Promise<void> {
    await setImmediate()
    while (this.#awaited > 0) {
      await new Promise<void>((resolve) => this.#onEnd.push(resolve))
      await setImmediate()
    }
  }
}
