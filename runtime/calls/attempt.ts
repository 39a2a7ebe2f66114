import type { Call } from '../../processors/async/map-async.ts'

/** What the user's function is given. Its signal is made on first use, since that costs more than the rest of a call. */
export class Attempt implements Call {
  readonly key: string | null
  readonly idempotencyKey: string
  readonly attempt: number
  #controller: AbortController | undefined

  constructor(key: string | null, idempotencyKey: string, attempt: number) {
    this.key = key
    this.idempotencyKey = idempotencyKey
    this.attempt = attempt
  }

  static abort(attempt: Attempt, reason: Error): void {
    attempt.#control().abort(reason)
  }

  get signal(): AbortSignal {
    return this.#control().signal
  }

  #control(): AbortController {
    this.#controller ??= new AbortController()
    return this.#controller
  }
}
