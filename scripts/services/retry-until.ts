import { setTimeout as sleep } from 'node:timers/promises'

/** Repeats `attempt` until it succeeds. Once `signal` has aborted, the next failure is thrown. */
export async function retryUntil(signal: AbortSignal, attempt: () => Promise<void>): Promise<void> {
  for (;;) {
    try {
      return await attempt()
    } catch (error) {
      if (signal.aborted) throw error
    }
    await sleep(100)
  }
}
