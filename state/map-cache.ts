import { compareUtf8 } from '../core/bytes.ts'
import type { Snapshot } from '../core/stored-value.ts'
import type { StateChanges } from './backend.ts'
import type { Cache, CacheHost } from './cache.ts'
import { RowCache, type Slot } from './row-cache.ts'

/** Rows read beyond those asked for, so that a key used as a queue does not query for every record. */
const READ_AHEAD = 32
const ORDER_BYTES = 200

/** The sub-key order of one key. */
interface Order {
  /** The key's slots that are in memory and hold a value, sorted. */
  live: Slot[]
  /** Every stored row up to this sub-key is in memory. */
  through: string | undefined
  complete: boolean
}

/** Adds reading in sub-key order to a `RowCache`. */
export class MapCache implements Cache {
  readonly rows: RowCache
  readonly #host: CacheHost
  readonly #orders = new Map<string, Order>()
  #wanted = new Map<string, number>()

  constructor(host: CacheHost, retentionMs: number) {
    this.#host = host
    this.rows = new RowCache(host, retentionMs, true)
  }

  get bytes(): number {
    return this.rows.bytes + this.#orders.size * ORDER_BYTES
  }

  get dirtyBytes(): number {
    return this.rows.dirtyBytes
  }

  /** The key's first `count` entries. Undefined if that is not known yet: the next `load` reads on. */
  first(key: string, count: number, now: number): Slot[] | undefined {
    const { live, through, complete } = this.#order(key)
    const slots: Slot[] = []
    for (const slot of live) {
      if (slots.length === count) break
      if (!complete && (through === undefined || compareUtf8(slot.subKey, through) > 0)) break
      if (slot.expiresAt > now) slots.push(slot)
    }
    if (complete || slots.length === count) return slots
    this.#wanted.set(key, Math.max(count - slots.length, this.#wanted.get(key) ?? 0))
    return undefined
  }

  write(slot: Slot, value: Snapshot | undefined, now: number): void {
    // Recorded first, so that it runs after the row's own undo.
    this.#host.journal.record(() => this.#place(slot))
    this.rows.write(slot, value, now)
    this.#place(slot)
  }

  load(): Promise<unknown> | undefined {
    const rows = this.rows.load()?.then((slots) => {
      for (const slot of slots) this.#place(slot)
    })
    return this.#wanted.size === 0 ? rows : Promise.all([rows, this.#loadRanges()])
  }

  cut(changes: StateChanges): void {
    this.rows.cut(changes)
  }

  acknowledge(): void {
    this.rows.acknowledge()
  }

  shrink(bytes: number, hard: boolean): void {
    const broken = new Set<string>()
    this.rows.onEvict = (slot) => slot.value && broken.add(slot.key)
    this.rows.shrink(bytes, hard)
    for (const key of broken) {
      const live = this.#order(key).live.filter((slot) => this.rows.slot(key, slot.subKey))
      this.#orders.set(key, { live, through: undefined, complete: false })
    }
    for (const [key, order] of this.#orders) if (order.live.length === 0) this.#orders.delete(key)
  }

  async #loadRanges(): Promise<void> {
    const ranges = [...this.#wanted].map(([key, missing]) => ({
      key,
      after: this.#order(key).through,
      limit: missing + READ_AHEAD,
    }))
    this.#wanted = new Map()
    const results = await this.#host.reader.readRanges(this.#host.shard, ranges)
    results.forEach((rows, at) => {
      const order = this.#order(ranges[at].key)
      for (const row of rows) this.#place(this.rows.fill(row))
      order.through = rows.at(-1)?.subKey ?? order.through
      order.complete = rows.length < ranges[at].limit
    })
  }

  #order(key: string): Order {
    let order = this.#orders.get(key)
    if (!order) {
      order = { live: [], through: undefined, complete: false }
      this.#orders.set(key, order)
    }
    return order
  }

  /** Makes the key's order hold the slot exactly if it has a value. */
  #place(slot: Slot): void {
    const { live } = this.#order(slot.key)
    let low = 0
    for (let high = live.length; low < high; ) {
      const middle = (low + high) >>> 1
      if (compareUtf8(live[middle].subKey, slot.subKey) < 0) low = middle + 1
      else high = middle
    }
    if (slot.value && live[low] !== slot) live.splice(low, 0, slot)
    if (!slot.value && live[low] === slot) live.splice(low, 1)
  }
}
