import { MAX_FAN_OUT_BYTES } from '../../core/limits.ts'
import type { LedgerEntry } from '../store-views.ts'
import { batchesSealed, batchSize } from './batch-metrics.ts'
import type { BatchSettings } from './batch-options.ts'
import type { BatchContext, BatchStores, Item, OpenRow, SealReason } from './batch-state.ts'

/** Leaves room for what later steps wrap around the items. */
const SHARE_OF_OUTPUT = 0.9
/** An `Item` is this much longer than its value as JSON with a comma: a quoted UUID, a time, and punctuation. */
const ITEM_WRAPPING_BYTES = 54

/** An item as it is to be stored. */
export interface Change<V> {
  readonly id: string
  readonly version: number | undefined
  readonly timestamp: number
  readonly value: V
}

/** Keeps each key's open batch: its row, its pending items and its deadlines. */
export class OpenBatches<V> {
  readonly #settings: BatchSettings<V>
  readonly #stores: BatchStores<V>

  constructor(settings: BatchSettings<V>, stores: BatchStores<V>) {
    this.#settings = settings
    this.#stores = stores
  }

  get(context: BatchContext<V>): OpenRow | undefined {
    return context.state(this.#stores.open).get()
  }

  /** Adds an item, opening a batch if need be. `replaces` is the item's entry if it is pending already. */
  put(context: BatchContext<V>, change: Change<V>, replaces?: LedgerEntry<Item<V>>): void {
    const open = this.get(context) ?? this.#open(context)
    const { id, version, timestamp, value } = change
    const bytes = context.ledger(this.#stores.items).put(id, [open.id, timestamp, value], { version, pending: true })
    open.bytes += bytes - (replaces?.bytes() ?? ITEM_WRAPPING_BYTES)
    if (!replaces) open.count++

    if (open.bytes > this.#maxBytes(context)) {
      if (open.count > 1) open.overflow = id
      context.fire('max-bytes')
    } else if (open.count >= this.#settings.maxSize) context.fire('max-size')
    this.#save(context, open)
  }

  withdraw(context: BatchContext<V>, open: OpenRow, entry: LedgerEntry<Item<V>>): void {
    open.count--
    open.bytes -= entry.bytes() - ITEM_WRAPPING_BYTES
    if (open.count === 0) this.#close(context)
    else {
      context.ledger(this.#stores.items).withdraw(entry.id)
      this.#save(context, open)
    }
  }

  seal(context: BatchContext<V>, reason: SealReason): undefined {
    const open = this.get(context)
    if (!open) return
    const pending = context.ledger(this.#stores.items).pending()
    const entries = pending.filter((entry) => entry.id !== open.overflow)
    const sealed = { id: open.id, openedAt: open.openedAt, sealedAt: context.now, reason }
    context.ledger(this.#stores.sealed).put(open.id, { ...sealed, itemIds: entries.map((entry) => entry.id) })
    context.release(() => ({ ...sealed, items: entries.map((entry) => entry.value()[2]) }))
    context.measure(batchesSealed, 1, reason)
    context.measure(batchSize, entries.length)
    this.#close(context)

    const carried = pending.find((entry) => entry.id === open.overflow)
    if (!carried) return
    const [, timestamp, value] = carried.value()
    this.put(context, { id: carried.id, version: carried.version, timestamp, value })
  }

  /** A change does not move the idle deadline, which would cost a write each time. It is checked here instead. */
  sealIfIdle(context: BatchContext<V>, dueAt: number): undefined {
    const at = (this.get(context)?.changedAt ?? 0) + this.#settings.idleMs
    if (at <= dueAt) this.seal(context, 'idle')
    else if (Number.isFinite(at)) context.schedule('idle', { at })
  }

  #maxBytes(context: BatchContext<V>): number {
    return this.#settings.maxBytes ?? SHARE_OF_OUTPUT * Math.min(context.maxOutputBytes, MAX_FAN_OUT_BYTES)
  }

  #open(context: BatchContext<V>): OpenRow {
    const { idleMs, maxWaitMs } = this.#settings
    const { now } = context
    context.schedule('max-wait', { at: now + maxWaitMs })
    if (idleMs < maxWaitMs) context.schedule('idle', { at: now + idleMs })
    return { id: context.newId(), count: 0, bytes: 0, openedAt: now, changedAt: now, dueAt: now }
  }

  #save(context: BatchContext<V>, open: OpenRow): void {
    open.changedAt = context.now
    open.dueAt = Math.min(open.changedAt + this.#settings.idleMs, open.openedAt + this.#settings.maxWaitMs)
    context.state(this.#stores.open).set(open)
  }

  #close(context: BatchContext<V>): void {
    context.ledger(this.#stores.items).settle()
    context.state(this.#stores.open).delete()
    context.cancel('idle')
    context.cancel('max-wait')
  }
}
