import type { Dice } from '../simulation/dice.ts'
import type { Item, Request } from './checker/evidence.ts'
import { BAD_KEY_PREFIX } from './job.ts'

export interface Outgoing {
  readonly key: Buffer
  readonly value: Buffer
}

const BAD_VALUES = [
  '{"order_id": "cut short',
  '\xff\xfe\x00not text',
  '{"order_id": "X", "items": [{"sku": "S1", "quantity": 1}]}',
  '{"order_id": "X", "location_id": "WH-hot-0", "items": [{"sku": "S1", "quantity": -1}]}',
]
/** Hot warehouses fill their batches, warm ones reach the hard window, and cold ones fall idle. */
const WAREHOUSES = ['hot', 'warm', 'cold'] as const
const WAREHOUSE_COUNTS = { hot: 3, warm: 25, cold: 300 }

/** Makes up the requests of one input partition, so that all those of an order stay in sequence. */
export class Requests {
  readonly #dice: Dice
  readonly #partition: number
  /** Each order's requests so far. */
  readonly #orders: Request[][] = []

  constructor(dice: Dice, partition: number) {
    this.#dice = dice
    this.#partition = partition
  }

  next(): Outgoing {
    const dice = this.#dice
    if (dice.chance(0.02)) {
      const key = Buffer.from(`${BAD_KEY_PREFIX}${dice.below(1000)}`)
      return { key, value: Buffer.from(dice.pick(BAD_VALUES), 'latin1') }
    }
    const request = this.#orders.length > 0 && dice.chance(0.35) ? this.#followUp() : this.#newOrder()
    return { key: Buffer.from(request.order_id), value: Buffer.from(JSON.stringify(request)) }
  }

  #newOrder(): Request {
    const dice = this.#dice
    const heat = dice.pick(WAREHOUSES)
    const ids = {
      order_id: `O${this.#partition}-${this.#orders.length}`,
      location_id: `WH-${heat}-${dice.below(WAREHOUSE_COUNTS[heat])}`,
    }
    const request = dice.chance(0.02)
      ? { ...ids, version: 1, cancelled: true }
      : { ...ids, items: this.#items(), version: dice.chance(0.2) ? undefined : 1 }
    this.#orders.push([request])
    return request
  }

  /** For an order that is probably pending, just sealed or long sealed. */
  #followUp(): Request {
    const dice = this.#dice
    const reach = Math.min(dice.pick([20, 200, Infinity]), this.#orders.length)
    const earlier = this.#orders.at(-1 - dice.below(reach))!
    const { order_id, location_id, version } = earlier.at(-1)!
    if (version === undefined || dice.chance(0.3)) return dice.pick(earlier)
    const change = dice.chance(0.25) ? { cancelled: true } : { items: this.#items() }
    earlier.push({ order_id, location_id, version: version + 1, ...change })
    return earlier.at(-1)!
  }

  /** Quantities are far apart, so that two mistakes do not cancel out in a sum. */
  #items(): Item[] {
    const dice = this.#dice
    return Array.from({ length: 1 + dice.below(3) }, () => ({
      sku: `S${dice.below(8)}`,
      quantity: 1 + dice.below(1_000_000),
    }))
  }
}
