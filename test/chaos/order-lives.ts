import type { Dice } from '../simulation/dice.ts'
import { LONGEST_CUSTOMER, type OrderEvent, type Snapshot } from './checker/example-evidence.ts'

const [SKUS, CUSTOMERS] = [60, 200]
const DAY_MS = 86_400_000
const STATES = ['ongoing', 'completed', 'cancelled', 'erased'] as const

/** All the deltas of one order. Quantities are far apart, so that two mistakes do not cancel out in a sum. */
export function eventsOf(dice: Dice, order_id: string): OrderEvent[] {
  const line = () => ({ sku: `S${dice.below(SKUS)}`, quantity: 1 + dice.below(1_000_000) })
  const events = Array.from({ length: 1 + dice.below(5) }, (_, at): OrderEvent => {
    const add = Array.from({ length: 1 + dice.below(2) }, line)
    return { order_id, version: at + 1, type: at === 0 ? 'created' : 'updated', add }
  })
  return dice.chance(0.3) ? [...events, { order_id, version: events.length + 1, type: 'cancelled' }] : events
}

/** All the snapshots of one order. Some orders have a customer too long for the table, which refuses each of them. */
export function snapshotsOf(dice: Dice, order_id: string): Snapshot[] {
  const refused = dice.chance(0.02)
  const customer_id = `C${dice.below(CUSTOMERS)}`.padEnd(refused ? LONGEST_CUSTOMER + 1 : 0, '-')
  const createdAt = Date.now() - dice.below(100 * DAY_MS)
  return Array.from({ length: 1 + dice.below(5) }, (_, at) => ({
    order_id,
    customer_id,
    // A delete would make a refused row stale if they shared a checkpoint, and the dead letters unpredictable.
    state: dice.pick(refused ? STATES.slice(0, -1) : STATES),
    created_at: new Date(createdAt).toISOString(),
    version_us: createdAt * 1000 + at,
  }))
}
