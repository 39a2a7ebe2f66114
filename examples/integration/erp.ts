import { setTimeout as sleep } from 'node:timers/promises'
import { type Answer, type StandIn, serveStandIn } from '../stand-in.ts'
import type { Sync } from './sync.ts'

/** A stand-in for the ERP. It applies each idempotency key once, in whatever order they come. */
export class Erp {
  latencyMs = 5
  /** Half of these failures come after the event was applied. */
  failureRate = 0
  down = false
  readonly applied: Sync[] = []
  readonly #receipts = new Map<string, string>()

  listen(port: number): Promise<StandIn> {
    return serveStandIn(port, ({ headers }, body) => this.#answer(String(headers['idempotency-key']), JSON.parse(body)))
  }

  async #answer(key: string, sync: Sync): Promise<Answer | undefined> {
    if (this.down) return undefined
    await sleep(this.latencyMs)
    const luck = Math.random()
    if (luck < this.failureRate / 2) return [503, 'Try again.']
    if (Object(sync.data).total < 0) return [422, 'The total must not be negative.']
    if (!this.#receipts.has(key)) this.#receipts.set(key, `R${this.applied.push(sync)}`)
    return luck < this.failureRate ? [504, 'No answer in time.'] : [200, this.#receipts.get(key) as string]
  }
}
