import { FencedError, MillraceError, messageOf } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import type { Observer } from './observer.ts'

/** Covers takeovers and loads too: a takeover is what recovers from all three. */
export const CHECKPOINTING = 'checkpoint'

interface ProblemsHost {
  readonly logger: Logger
  readonly observer: Pick<Observer, 'failed'>
}

export function codeOf(error: unknown): string {
  return error instanceof MillraceError ? error.code : 'INTERNAL'
}

/** What is failing now. Each problem is logged when it begins and when it ends, not on every retry. */
export class Problems {
  readonly #host: ProblemsHost
  readonly #current = new Map<string, string>()

  constructor(host: ProblemsHost) {
    this.#host = host
  }

  list(): string[] {
    return [...this.#current].map(([activity, message]) => `${activity}: ${message}`)
  }

  /** Being fenced is part of every rebalance, so it is no problem unless it is `lasting`. */
  failed(activity: string, error: unknown, lasting = false): void {
    const { logger, observer } = this.#host
    const code = codeOf(error)
    const message = messageOf(error)
    observer.failed(code)
    if (error instanceof FencedError && !lasting) {
      logger.info({ activity, code }, message)
      return
    }
    const stack = error instanceof Error && code === 'INTERNAL' ? error.stack : undefined
    if (this.#current.get(activity) !== message) logger.error({ activity, code, stack }, message)
    this.#current.set(activity, message)
  }

  passed(activity: string): void {
    if (this.#current.delete(activity)) this.#host.logger.info({ activity }, 'Recovered')
  }

  /** For an activity that has ended without recovering. */
  forget(activity: string): void {
    this.#current.delete(activity)
  }
}
