import * as fc from 'fast-check'
import type { CacheRig } from './cache-rig.ts'

/** What can happen to a task between two steps. */
export type Event =
  | { readonly type: 'cut' | 'commit' | 'land' | 'reopen' | 'prune' }
  | { readonly type: 'land-in-read'; readonly reads: number }
  | { readonly type: 'tidy'; readonly keep: number }
  | { readonly type: 'wait'; readonly ms: number }

export function events(waitsMs: readonly number[]): fc.Arbitrary<Event> {
  const just = (type: 'cut' | 'commit' | 'land' | 'reopen' | 'prune') => fc.constant({ type })
  return fc.oneof(
    { weight: 8, arbitrary: just('cut') },
    { weight: 6, arbitrary: fc.record({ type: fc.constant('tidy'), keep: fc.constantFrom(0, 0.5, 0.9, 2) }) },
    { weight: 2, arbitrary: fc.record({ type: fc.constant('land-in-read'), reads: fc.integer({ min: 1, max: 3 }) }) },
    { weight: 2, arbitrary: fc.record({ type: fc.constant('wait'), ms: fc.constantFrom(...waitsMs) }) },
    { weight: 2, arbitrary: just('land') },
    just('commit'),
    just('reopen'),
    just('prune'),
  )
}

/** Keeps a plain map in step with a rig: it is saved by each commit and goes back to that on reopening. */
export class CacheModel<V> {
  map = new Map<string, V>()
  #durable = new Map<string, V>()
  readonly #rig: CacheRig

  constructor(rig: CacheRig) {
    this.#rig = rig
  }

  /** Runs a unit of work. It must replace the map's values, never change them. */
  async unit(keep: boolean, work: () => Promise<void>): Promise<void> {
    const before = new Map(this.map)
    await work()
    if (keep) return this.#rig.state.journal.keep()
    this.#rig.state.journal.rollBack()
    this.map = before
  }

  async apply(event: Event): Promise<void> {
    const rig = this.#rig
    switch (event.type) {
      case 'cut': {
        const saved = new Map(this.map)
        await rig.cut(() => {
          this.#durable = saved
        })
        return
      }
      case 'commit':
        return rig.commit()
      case 'land':
        return rig.land()
      case 'reopen':
        this.map = new Map(this.#durable)
        return rig.reopen()
      case 'prune':
        return rig.backend.prune(rig.now)
      case 'tidy':
        return rig.state.tidy(rig.state.bytes * event.keep)
      case 'land-in-read':
        rig.landAfterReads = event.reads
        return
      case 'wait':
        rig.now += event.ms
    }
  }

  /** Stores everything, then frees all the memory that can be freed. */
  async drain(): Promise<void> {
    for (let round = 0; round < 3; round++) {
      await this.apply({ type: 'cut' })
      await this.#rig.land()
      await this.#rig.state.tidy(0)
    }
  }
}
