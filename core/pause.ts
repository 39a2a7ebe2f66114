import { setTimeout as sleep } from 'node:timers/promises'

/** In real time. It never rejects: it resolves early once the signal aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {})
}
