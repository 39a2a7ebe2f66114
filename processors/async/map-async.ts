import { z } from 'zod'
import { callback, checkOptions } from '../../core/options.ts'
import { type Dependency, dependencyOption } from './dependency.ts'

/** One attempt at a record's call. */
export interface Call {
  readonly key: string | null
  /** The same for every attempt, after a restart too, and for a redrive unless that changes the value. */
  readonly idempotencyKey: string
  /** From 1. It stands still while the breaker is not closed. */
  readonly attempt: number
  /** Aborts at the timeout, and when the task moves or stops. */
  readonly signal: AbortSignal
}

export interface MapAsyncOptions {
  readonly via: Dependency
  /** A task reads no more input while this many of its records wait here. 10,000 by default. */
  readonly maxPending?: number
}

export interface MapAsync {
  readonly call: (value: unknown, call: Call) => Promise<unknown>
  readonly via: Dependency
  readonly maxPending: number
  /** One call at a time for each key. */
  readonly ordered: boolean
}

const MOST_PENDING = 1_000_000

const mapAsyncOptions = z.strictObject({
  call: callback,
  via: dependencyOption,
  maxPending: z.int('must be a whole number').min(1).max(MOST_PENDING).default(10_000),
})

export function mapAsync(name: string, call: MapAsync['call'], options: MapAsyncOptions, ordered: boolean): MapAsync {
  const { maxPending } = checkOptions(`Step "${name}"`, mapAsyncOptions, { ...options, call })
  return { call, via: options.via, maxPending, ordered }
}
