export type Cancel = () => void

export interface Clock {
  /** Milliseconds since the epoch, with a fraction. Never runs backwards. */
  now(): number
  /** Calls back once `now()` has reached `time`: never sooner, and never synchronously. */
  at(time: number, callback: () => void): Cancel
  /** Lets timers and sockets run. */
  breathe(): Promise<void>
  /** The same, but only if they have been kept waiting for long. Resolves with how long the breath took. */
  breatheIfDue?(): Promise<number> | undefined
}

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.at(clock.now() + ms, resolve))
}

/** Waits for `work`, but no longer than `ms`, and tells whether it finished. Unfinished work goes on. */
export async function within(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  const { promise: late, resolve } = Promise.withResolvers<boolean>()
  const cancel = clock.at(clock.now() + ms, () => resolve(false))
  try {
    return await Promise.race([work.then(() => true), late])
  } finally {
    cancel()
  }
}
