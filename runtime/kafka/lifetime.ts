import { setMaxListeners } from 'node:events'
import { pause } from '../../core/pause.ts'
import { transportClosed } from '../transport-errors.ts'
import { Setback } from './setback.ts'
import { RETRY_BUDGET_MS } from './timings.ts'

const LONGEST_PAUSE_MS = 250

export interface Persistence {
  readonly budgetMs?: number
  /** Which setbacks get another attempt. By default all do, which suits only what may safely happen twice. */
  readonly when?: (setback: Setback) => boolean
}

/** One transport's time from creation to `close`. No wait outlasts it. */
export class Lifetime {
  readonly #controller = new AbortController()
  readonly signal: AbortSignal = this.#controller.signal

  constructor() {
    setMaxListeners(0, this.signal)
  }

  get ended(): boolean {
    return this.signal.aborted
  }

  end(): void {
    this.#controller.abort()
  }

  checkOpen(): void {
    if (this.ended) throw transportClosed()
  }

  /** Never rejects: it resolves early if the transport closes. */
  pause(ms: number): Promise<void> {
    return pause(ms, this.signal)
  }

  /** Repeats an attempt after each setback, at growing intervals. Once the budget is spent, throws the last one. */
  async persist<T>(attempt: () => Promise<T>, { budgetMs = RETRY_BUDGET_MS, when }: Persistence = {}): Promise<T> {
    const start = performance.now()
    for (;;) {
      this.checkOpen()
      try {
        return await attempt()
      } catch (error) {
        this.checkOpen()
        const spentMs = performance.now() - start
        if (!(error instanceof Setback) || spentMs >= budgetMs || when?.(error) === false) throw error
        const shortestMs = error.outcome === 'busy' ? 2 : 20
        await this.pause(Math.min(Math.max(spentMs / 8, shortestMs), LONGEST_PAUSE_MS))
      }
    }
  }
}
