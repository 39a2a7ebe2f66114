import { setTimeout as sleep } from 'node:timers/promises'

/** Whether `condition` came true in time. One that throws is not true yet. */
export async function waitFor(timeoutMs: number, condition: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + timeoutMs
  for (;;) {
    if (await (async () => condition())().catch(() => false)) return true
    if (performance.now() > deadline) return false
    await sleep(200)
  }
}
