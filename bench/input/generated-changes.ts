import type { OrderChange } from '../changes/change.ts'
import { NOTE_LENGTH } from '../changes/orders-table.ts'
import { draws, type Repeats } from './draws.ts'
import { type Orders, orderId } from './orders.ts'

const FAULTS = {
  'too long': { note: 'x'.repeat(NOTE_LENGTH + 1) },
  CHECK: { units: 0 },
} as const satisfies Record<string, Partial<OrderChange>>

export type Refusal = keyof typeof FAULTS
export const REFUSALS = Object.keys(FAULTS) as Refusal[]
export const REFUSED_PERCENT = 10

export interface ChangeShape extends Repeats {
  /** How many orders are open at once, and so how many events lie between two versions of one. */
  readonly keys: number
  readonly refusal?: Refusal
}

const STATES = ['created', 'paid', 'packed', 'shipped'] as const
const SHUFFLED_SHARE = 0.2
/** With the share above, 6% of events come before an earlier version. */
const SHUFFLES = [
  [2, 1, 3, 4],
  [1, 3, 2, 4],
  [1, 2, 4, 3],
  [3, 1, 2, 4],
  [2, 3, 1, 4],
]
const START_MS = Date.UTC(2027, 0, 1)
const DRAW = { id: 2, eventId: 3, shuffled: 4, shuffle: 5, units: 6, refused: 7 } as const

/** Four versions of each order, keyed by its id. Ids are in no sorted order. None is a transfer request. */
export function generatedChanges(shape: ChangeShape): Orders {
  const { keys, refusal } = shape
  const { random, below, orderAt } = draws(shape)
  const orderOf = (event: number): number => Math.floor(event / keys / STATES.length) * keys + (event % keys)
  const idOf = (letter: string, at: number, draw: number): string =>
    orderId(letter + below(2 ** 25, at, draw).toString(32), at)
  const location = (event: number): string => idOf('T', orderOf(event), DRAW.id)

  function versionOf(event: number): number {
    const [order, turn] = [orderOf(event), Math.floor(event / keys) % STATES.length]
    if (random(order, DRAW.shuffled) >= SHUFFLED_SHARE) return turn + 1
    return SHUFFLES[below(SHUFFLES.length, order, DRAW.shuffle)][turn]
  }

  function json(event: number): string {
    const version = versionOf(event)
    const change: OrderChange = {
      event_id: idOf('E', event, DRAW.eventId),
      order_id: location(event),
      version,
      state: STATES[version - 1],
      units: 1 + below(20, event, DRAW.units),
      note: `Leave at door ${event % 1000}`,
      changed_ms: START_MS + event,
    }
    const refused = refusal && below(100, event, DRAW.refused) < REFUSED_PERCENT
    return JSON.stringify(refused ? { ...change, ...FAULTS[refusal] } : change)
  }

  return { identity: `changes ${JSON.stringify(shape)}`, orderAt, json, location, request: () => undefined }
}
