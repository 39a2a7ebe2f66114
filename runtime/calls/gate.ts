import type { Cancel, Clock } from '../../core/clock.ts'
import { MillraceError, RecordError } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import type { Dependency } from '../../processors/async/dependency.ts'
import type { BreakerOrder } from '../setup/controls.ts'
import { Attempt } from './attempt.ts'
import { Breaker, type BreakerState, type KeyHistory } from './breaker.ts'
import { Concurrency } from './concurrency.ts'

/** `failed` and `timed-out` are tried again. */
export type CallOutcome = 'succeeded' | 'refused' | 'failed' | 'timed-out'

export interface GateHost {
  readonly clock: Clock
  readonly logger: Logger
  readonly observer: { called(dependency: string, outcome: CallOutcome, waitedMs: number, tookMs: number): void }
  /** Hears of each call as it begins. */
  onCall?(settled: Promise<unknown>, timeoutMs: number): void
}

export interface Request {
  readonly attempt: Attempt
  readonly history: KeyHistory
  /** When it began to wait for a slot. */
  readonly readyAt: number
  run(): Promise<unknown>
  /** `result` is the value or the error. An `excused` failure came while the breaker was not closed. */
  end(outcome: CallOutcome, result: unknown, excused: boolean): void
}

/** One task's step. */
export interface Client {
  /** Higher ranks get slots first, and equals take turns. */
  readonly rank: number
  /** Its next call, which then starts. */
  take(): Request | undefined
}

interface Flight {
  readonly client: Client
  readonly request: Request
  readonly startedAt: number
  /** The breaker's, when it began. */
  readonly era: number
}

/** One instance's way to a dependency: its slots, its timeouts and its breaker. */
export class Gate {
  readonly dependency: Dependency
  readonly concurrency: Concurrency
  readonly #host: GateHost
  readonly #breaker: Breaker | undefined
  /** Oldest first, so that one timer serves them all. */
  readonly #flights = new Set<Flight>()
  #clients: Client[] = []
  /** Rises with each change of the breaker's state. */
  #era = 0
  #flightsOfEra = 0
  #cancelTimeout: Cancel | undefined
  #cancelOpen: Cancel | undefined
  #order: BreakerOrder | undefined

  constructor(host: GateHost, dependency: Dependency) {
    this.#host = host
    this.dependency = dependency
    this.concurrency = new Concurrency(dependency.concurrency)
    this.#breaker = dependency.breaker && new Breaker(dependency.breaker)
  }

  get state(): BreakerState {
    return this.#order?.open ? 'open' : (this.#breaker?.state ?? 'closed')
  }

  get inFlight(): number {
    return this.#flights.size
  }

  get hasRoom(): boolean {
    if (this.#order?.open) return false
    return this.#flights.size < this.concurrency.limit && this.#flightsOfEra < (this.#breaker?.allowance ?? Infinity)
  }

  /** Each order acts once, however often it is given. */
  obey(order: BreakerOrder | undefined): void {
    if (order?.number === this.#order?.number) return
    const { state } = this
    this.#order = order
    this.#cancelOpen?.()
    this.#breaker?.enter('closed')
    if (this.state !== state) this.#changed()
  }

  join(client: Client): void {
    this.#clients = [...this.#clients, client].sort((a, b) => b.rank - a.rank)
  }

  /** Aborts the client's calls, and it hears no more of them. */
  leave(client: Client): void {
    this.#clients = this.#clients.filter((other) => other !== client)
    for (const flight of this.#flights) {
      if (flight.client !== client) continue
      this.#land(flight)
      Attempt.abort(flight.request.attempt, new MillraceError('TASK_CLOSED', 'The task has moved or stopped.'))
    }
  }

  /** Starts as many calls as there are slots for. */
  pump(): void {
    const clients = this.#clients
    for (let at = 0; at < clients.length && this.hasRoom; ) {
      const client = clients[at]
      const request = client.take()
      if (!request) at++
      else {
        let place = at
        for (; clients[place + 1]?.rank === client.rank; place++) clients[place] = clients[place + 1]
        clients[place] = client
        this.#start(client, request)
      }
    }
  }

  close(): void {
    for (const client of this.#clients) this.leave(client)
    this.#cancelTimeout?.()
    this.#cancelOpen?.()
  }

  #start(client: Client, request: Request): void {
    const flight = { client, request, startedAt: this.#host.clock.now(), era: this.#era }
    this.#flights.add(flight)
    this.#flightsOfEra++
    if (!this.#cancelTimeout) this.#watch(flight)
    const settled = request.run().then(
      (value) => this.#end(flight, 'succeeded', value),
      (error) => this.#end(flight, this.#isPermanent(error) ? 'refused' : 'failed', error),
    )
    this.#host.onCall?.(settled, this.dependency.timeout)
  }

  #isPermanent(error: unknown): boolean {
    try {
      return error instanceof RecordError || this.dependency.permanent?.(error) === true
    } catch {
      return false
    }
  }

  #watch({ startedAt }: Flight): void {
    const { clock } = this.#host
    const { name, timeout } = this.dependency
    this.#cancelTimeout = clock.at(startedAt + timeout, () => {
      const now = clock.now()
      for (const flight of this.#flights) {
        if (flight.startedAt + timeout > now) return this.#watch(flight)
        const error = new MillraceError('CALL_TIMEOUT', `"${name}" did not answer within ${timeout} ms.`)
        Attempt.abort(flight.request.attempt, error)
        this.#end(flight, 'timed-out', error)
      }
      this.#cancelTimeout = undefined
    })
  }

  /** Returns false if it had already ended. */
  #land(flight: Flight): boolean {
    if (!this.#flights.delete(flight)) return false
    if (flight.era === this.#era) this.#flightsOfEra--
    return true
  }

  #end(flight: Flight, outcome: CallOutcome, result: unknown): void {
    if (!this.#land(flight)) return
    const { request, startedAt, era } = flight
    const { clock, observer } = this.#host
    const { state } = this
    const now = clock.now()
    observer.called(this.dependency.name, outcome, startedAt - request.readyAt, now - startedAt)
    // A quick failure is no sign of spare capacity.
    if (outcome !== 'failed') this.concurrency.record(now - startedAt)
    if (outcome === 'succeeded') this.#breaker?.succeeded(request.history, now, era === this.#era)
    else if (outcome !== 'refused') this.#breaker?.failed(request.history, now, era === this.#era)
    if (this.state !== state) this.#changed()
    request.end(outcome, result, this.state !== 'closed' || era !== this.#era)
    this.pump()
  }

  #changed(): void {
    const { clock, logger } = this.#host
    const { state } = this
    const breaker = this.#breaker
    this.#era++
    this.#flightsOfEra = 0
    logger[state === 'open' ? 'warn' : 'info'](
      { dependency: this.dependency.name, breaker: state },
      `The breaker is ${state}`,
    )
    if (breaker?.state !== 'open') return
    this.#cancelOpen = clock.at(clock.now() + breaker.settings.openFor, () => {
      breaker.enter('half-open')
      this.#changed()
      this.pump()
    })
  }
}
