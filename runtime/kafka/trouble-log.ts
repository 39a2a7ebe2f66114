import { MillraceError, messageOf, UnavailableError } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'

/** Leader elections and coordinator moves end sooner than this, and are not news. */
const GRACE_MS = 2000
const REPEAT_MS = 30_000

/** Reports the failures of a background loop, without a line for each attempt. */
export class TroubleLog {
  readonly #logger: Logger
  readonly #activity: string
  #since: number | undefined
  #loggedAt: number | undefined

  /** `activity` completes "Cannot". */
  constructor(logger: Logger, activity: string) {
    this.#logger = logger
    this.#activity = activity
  }

  /** Returns how long to wait before the next attempt. */
  failed(error: unknown): number {
    const now = performance.now()
    this.#since ??= now
    const passing = error instanceof UnavailableError
    const due = this.#loggedAt === undefined || now - this.#loggedAt >= REPEAT_MS
    if (due && (!passing || now - this.#since >= GRACE_MS)) {
      this.#loggedAt = now
      const fields = error instanceof MillraceError ? { code: error.code } : { err: error }
      this.#logger[passing ? 'warn' : 'error'](fields, `Cannot ${this.#activity}; still trying. ${messageOf(error)}`)
    }
    return passing ? Math.min(Math.max((now - this.#since) / 4, 25), 500) : 1000
  }

  succeeded(): void {
    if (this.#loggedAt !== undefined) this.#logger.info({}, `Can ${this.#activity} again.`)
    this.#since = this.#loggedAt = undefined
  }
}
