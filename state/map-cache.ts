import { compareUtf8 } from '../core/bytes.ts'
import type { Snapshot } from '../core/stored-value.ts'
import type { StateChanges } from './backend.ts'
import type { Cache, CacheHost } from './cache.ts'
import { RowCache, type Slot } from './row-cache.ts'
import { contains, covers, endsBefore, type Span, withSpan } from './spans.ts'
import type { Upgrade } from './stores.ts'

/** Rows read beyond those asked for, so that a key used as a queue does not query for every record. */
const READ_AHEAD = 32
/** Neighbouring records ask for nearly the same rows, so the rest wait to see what these reads bring. */
const READS_PER_KEY = 8
const ORDER_BYTES = 200

/** The `first` entries of a span. */
export interface SubKeyRange extends Span {
  readonly first: number
}

/** The sub-key order of one key. */
interface Order {
  /** The key's slots that are in memory and hold a value, sorted. */
  live: Slot[]
  /** Every stored row within these is in memory. */
  known: readonly Span[]
}

/** The index of the first slot that is not before `subKey`. */
function indexOf(live: readonly Slot[], subKey: string): number {
  let low = 0
  for (let high = live.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (compareUtf8(live[middle].subKey, subKey) < 0) low = middle + 1
    else high = middle
  }
  return low
}

/** Adds reading in sub-key order to a `RowCache`. */
export class MapCache implements Cache {
  readonly rows: RowCache
  readonly #host: CacheHost
  readonly #orders = new Map<string, Order>()
  /** Since the last sweep. */
  readonly #deleted: Slot[] = []
  /** Deleted too, and kept until that is durable. */
  readonly #pinned: Slot[] = []
  /** A call asks about its key many times. */
  #last: readonly [key: string, order: Order] | undefined
  /** By key, then first sub-key: how many rows to read. */
  #wanted = new Map<string, Map<string, number>>()

  constructor(host: CacheHost, retentionMs: number, upgrades?: readonly Upgrade[]) {
    this.#host = host
    this.rows = new RowCache(host, retentionMs, true, upgrades)
  }

  get bytes(): number {
    return this.rows.bytes + this.#orders.size * ORDER_BYTES
  }

  get dirtyBytes(): number {
    return this.rows.dirtyBytes
  }

  /** Whether all of the span is in memory, and so stays known whatever is written. */
  knows(key: string, span: Span): boolean {
    for (const known of this.#order(key).known) if (covers(known, span)) return true
    return false
  }

  /** Undefined if that is not known yet: the next `load` reads on. */
  range(key: string, range: SubKeyRange, now: number): Slot[] | undefined {
    const { live, known } = this.#order(key)
    const { from, first } = range
    const span = known.find((each) => contains(each, from))
    const slots: Slot[] = []
    if (span) {
      const bound = covers(span, range) ? range : span
      for (let at = indexOf(live, from); at < live.length && slots.length < first; at++) {
        if (endsBefore(bound, live[at].subKey)) break
        if (live[at].expiresAt > now) slots.push(live[at])
      }
      if (bound === range || slots.length === first) return slots
    }
    // Most keys are small, so the first read starts at the beginning, and may leave nothing unknown.
    const start = known.length === 0 ? '' : (span?.to ?? from)
    this.#want(key, start, READ_AHEAD + (first === Infinity ? slots.length : first - slots.length))
    return undefined
  }

  /** It must be loaded, or lie in a known span. */
  slot(key: string, subKey: string): Slot {
    const { live } = this.#order(key)
    const slot = live[indexOf(live, subKey)]
    return slot?.subKey === subKey ? slot : this.rows.fillAbsent({ key, subKey })
  }

  /** The span must be known. */
  last(key: string, span: Span, now: number): Slot | undefined {
    const { live } = this.#order(key)
    const end = span.to === undefined ? live.length : indexOf(live, `${span.to}\0`)
    for (let at = end - 1; at >= 0 && contains(span, live[at].subKey); at--)
      if (live[at].expiresAt > now) return live[at]
    return undefined
  }

  write(slot: Slot, value: Snapshot | undefined, now: number, timestamp?: number): void {
    const moves = !slot.value !== !value
    // Recorded first, so that it runs after the row's own undo.
    if (moves) this.#host.journal.record(() => this.#place(slot))
    this.rows.write(slot, value, now, timestamp)
    if (moves) this.#place(slot)
    if (moves && !value) this.#deleted.push(slot)
  }

  /** Frees deleted entries where a known span says as much. Many live only until the next few steps. */
  sweep(): void {
    for (const slot of this.#deleted.splice(0)) {
      const { key, subKey, value } = slot
      if (!value && this.knows(key, { from: subKey, to: subKey }) && !this.rows.forget(slot)) this.#pinned.push(slot)
    }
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
    for (const slot of this.#pinned.splice(0)) this.#deleted.push(slot)
  }

  shrink(bytes: number, hard: boolean): void {
    const broken = new Set<string>()
    this.rows.onEvict = (slot) => slot.value && broken.add(slot.key)
    this.rows.shrink(bytes, hard)
    for (const key of broken) {
      const order = this.#order(key)
      order.live = order.live.filter((slot) => this.rows.slot(key, slot.subKey))
      order.known = []
    }
    for (const [key, order] of this.#orders) if (order.live.length === 0) this.#orders.delete(key)
    this.#last = undefined
  }

  #want(key: string, from: string, limit: number): void {
    const reads = this.#wanted.get(key) ?? new Map<string, number>()
    this.#wanted.set(key, reads)
    if (reads.has(from) || reads.size < READS_PER_KEY) reads.set(from, Math.max(limit, reads.get(from) ?? 0))
  }

  async #loadRanges(): Promise<void> {
    const ranges = [...this.#wanted].flatMap(([key, reads]) =>
      [...reads].map(([from, limit]) => ({ key, from, limit })),
    )
    this.#wanted = new Map()
    const results = await this.#host.reader.readRanges(this.#host.shard, ranges)
    results.forEach((rows, at) => {
      const { key, from, limit } = ranges[at]
      const order = this.#order(key)
      for (const row of rows) this.#place(this.rows.fill(row))
      order.known = withSpan(order.known, { from, to: rows[limit - 1]?.subKey })
    })
  }

  #order(key: string): Order {
    if (this.#last?.[0] === key) return this.#last[1]
    let order = this.#orders.get(key)
    if (!order) {
      order = { live: [], known: [] }
      this.#orders.set(key, order)
    }
    this.#last = [key, order]
    return order
  }

  /** Makes the key's order hold the slot exactly if it has a value. */
  #place(slot: Slot): void {
    const { live } = this.#order(slot.key)
    const at = indexOf(live, slot.subKey)
    if (slot.value && live[at] !== slot) live.splice(at, 0, slot)
    if (!slot.value && live[at] === slot) live.splice(at, 1)
  }
}
