import { setTimeout as sleep } from 'node:timers/promises'
import { IDLE_MS } from './timings.ts'

export const ROWS_AT_ONCE = 1000
/** So the work takes a fifth of one session's time, and backs off as the server slows. */
const REST_PER_WORK = 4

/** Repeats a piece of background work while it returns true. */
export async function paced(piece: () => Promise<boolean>): Promise<void> {
  for (let since = performance.now(); await piece(); since = performance.now()) {
    await sleep(Math.min(REST_PER_WORK * (performance.now() - since), IDLE_MS / 2))
  }
}
