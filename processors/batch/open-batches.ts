import { RecordError } from '../../core/errors.ts'
import { MAX_KEY_BYTES } from '../../core/limits.ts'
import { MIB } from '../../core/units.ts'
import { synchronous } from '../operator.ts'
import type { LedgerEntry } from '../store-views.ts'
import { batchesSealed, batchSize } from './batch-metrics.ts'
import type { BatchSettings } from './batch-options.ts'
import type { BatchContext, BatchStores, Item, OnSeal, OpenRow, SealReason } from './batch-state.ts'

/** Leaves room for what later steps wrap around the items. */
const SHARE_OF_OUTPUT = 0.9
/** Room for the key, Kafka's framing, and the fields that a batch has however few its items. */
const ENVELOPE_BYTES = 3 * MAX_KEY_BYTES
/** All of a batch's items are in memory when it is sealed, however small its output. */
const MAX_ITEMS_BYTES = 8 * MIB
/** An `Item` is this much longer than its value as JSON with a comma: a quoted UUID, a time, and punctuation. */
const ITEM_WRAPPING_BYTES = 54

/** An item as it is to be stored. */
export interface BatchChange<V> {
  readonly id: string
  readonly version: number | undefined
  readonly timestamp: number
  readonly value: V
}

/** Keeps each key's open batch: its row, its pending items and its deadlines. */
export class OpenBatches<V> {
  readonly #settings: BatchSettings<V>
  readonly #stores: BatchStores<V>
  readonly #onSeal: OnSeal | undefined

  constructor(settings: BatchSettings<V>, stores: BatchStores<V>, onSeal: OnSeal | undefined) {
    this.#onSeal = onSeal
    this.#settings = settings
    this.#stores = stores
  }

  get(context: BatchContext<V>): OpenRow | undefined {
    return context.state(this.#stores.open).get()
  }

  /** Adds an item, opening a batch if need be. `replaces` is the item's entry if it is pending already. */
  put(context: BatchContext<V>, change: BatchChange<V>, replaces?: LedgerEntry<Item<V>>): void {
    const open = this.get(context) ?? this.#open(context)
    const { id, version, timestamp, value } = change
    const bytes = context.ledger(this.#stores.items).put(id, [open.id, timestamp, value], { version, pending: true })
    open.bytes += bytes - (replaces?.bytes() ?? ITEM_WRAPPING_BYTES)
    open.bound += bytes - ITEM_WRAPPING_BYTES
    if (!replaces) {
      open.count++
      context.count('waiting', 1)
    }

    if (!this.#fits(context, open)) {
      open.overflow = id
      context.fire('max-bytes')
    } else if (open.count >= this.#settings.maxSize) context.fire('max-size')
    this.#save(context, open)
  }

  withdraw(context: BatchContext<V>, open: OpenRow, entry: LedgerEntry<Item<V>>): void {
    open.count--
    context.count('waiting', -1)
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
    context.count('passed', entries.length)
    context.count('waiting', -open.count)
    context.measure(batchesSealed, 1, reason)
    context.measure(batchSize, entries.length)
    this.#onSeal?.(entries.map((entry) => context.now - entry.value()[1]))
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

  /** Measures a batch whose bound has passed the limit, and seals it without its newest change if need be. */
  sealIfTooLarge(context: BatchContext<V>): undefined {
    const open = this.get(context)
    if (!open) return
    const { sizeOf, maxSize } = this.#settings
    const items = (): V[] =>
      context
        .ledger(this.#stores.items)
        .pending()
        .map((entry) => entry.value()[2])
    open.bound = sizeOf ? synchronous(sizeOf(items(), context.key)) : open.bytes
    if (sizeOf && open.count === 1 && open.bound > context.maxOutputBytes - ENVELOPE_BYTES) {
      // Refused here, so that the item is not remembered as sent and a smaller one can take its place.
      throw new RecordError(
        'OUTPUT_TOO_LARGE',
        `Even alone it makes ${open.bound} bytes, which is too much to publish.`,
      )
    }
    const fits = this.#fits(context, open)
    if (fits || open.count === 1) delete open.overflow
    this.#save(context, open)
    if (!fits) this.seal(context, 'max-bytes')
    else if (open.count >= maxSize) this.seal(context, 'max-size')
  }

  #fits({ maxOutputBytes }: BatchContext<V>, { bound, bytes }: OpenRow): boolean {
    const { maxBytes, sizeOf } = this.#settings
    const limit = maxBytes ?? (sizeOf ? maxOutputBytes - ENVELOPE_BYTES : SHARE_OF_OUTPUT * maxOutputBytes)
    return bound <= limit && bytes <= Math.max(MAX_ITEMS_BYTES, maxBytes ?? 0)
  }

  #open(context: BatchContext<V>): OpenRow {
    const { idleMs, maxWaitMs } = this.#settings
    const { now } = context
    context.schedule('max-wait', { at: now + maxWaitMs })
    if (idleMs < maxWaitMs) context.schedule('idle', { at: now + idleMs })
    return { id: context.newId(), count: 0, bytes: 0, bound: 0, openedAt: now, changedAt: now, dueAt: now }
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
