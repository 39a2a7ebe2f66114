import type { Instance } from './instance.ts'
import { waitFor } from './wait-for.ts'

const BORROW_TIMEOUT_MS = 30_000

/** Lends each instance to one fault at a time. */
export class Fleet {
  readonly instances: readonly Instance[]
  readonly #lent = new Set<Instance>()

  constructor(instances: readonly Instance[]) {
    this.instances = instances
  }

  /**
   * Runs `use` on the first of `candidates` to be free and ready, or returns false if none is in time. An instance
   * that is not ready is left alone, so that no kill rescues one that would never have recovered.
   */
  async borrow(candidates: readonly Instance[], use: (instance: Instance) => Promise<boolean>): Promise<boolean> {
    let borrowed: Instance | undefined
    await waitFor(BORROW_TIMEOUT_MS, async () => {
      for (const instance of candidates) {
        if (this.#lent.has(instance) || !(await instance.isReady()) || this.#lent.has(instance)) continue
        this.#lent.add(instance)
        borrowed = instance
        return true
      }
      return false
    })
    if (!borrowed) return false
    try {
      return await use(borrowed)
    } finally {
      this.#lent.delete(borrowed)
    }
  }
}
