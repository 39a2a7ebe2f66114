import { setTimeout as sleep } from 'node:timers/promises'
import { serveStandIn } from '../../examples/stand-in.ts'
import type { Called } from './checker/check-calls.ts'

/** Applies each idempotency key once. It takes up to 50 ms, and then fails one call in ten. */
export async function startRemote() {
  const applied = new Map<string, Called>()
  const server = await serveStandIn(0, async (_, body) => {
    const called: Called = JSON.parse(body)
    if (!applied.has(called.call)) applied.set(called.call, called)
    await sleep(50 * Math.random())
    return Math.random() < 0.1 ? [503, 'On purpose.'] : [200, body]
  })
  return { ...server, applied: () => [...applied.values()] }
}

export type Remote = Awaited<ReturnType<typeof startRemote>>
