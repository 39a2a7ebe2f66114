import { toId } from '../../core/key.ts'
import { synchronous } from '../operator.ts'
import type { KeyedPunctuator, Processor, StreamRecord } from '../processor.ts'
import type { LedgerEntry, Load } from '../store-views.ts'
import { batchesSealed, batchOverdue, batchSize, oldestPending } from './batch-metrics.ts'
import { type BatchOptions, batchSettings } from './batch-options.ts'
import {
  type Amendment,
  type Batch,
  type BatchContext,
  batchStores,
  type Item,
  type OnSeal,
  type SealReason,
} from './batch-state.ts'
import { type BatchChange, OpenBatches } from './open-batches.ts'

type Outlets<V> = { amendments: Amendment<V> }

/** Gathers each key's records into batches. It uses nothing but the public Processor API. */
export function batch<V>(
  name: string,
  options: BatchOptions<V>,
  onSeal?: OnSeal,
): Processor<V, Batch<V>, SealReason, Outlets<V>> {
  const settings = batchSettings(name, options)
  const { id: idOf, version: versionOf, cancels, same } = settings
  const stores = batchStores<V>(name, settings.retention, idOf !== undefined)
  const batches = new OpenBatches(settings, stores, onSeal)
  const loadPending: Load[] = [{ store: stores.items, pending: 'read' }]

  function load({ value }: StreamRecord<V>): Load[] {
    const id = idOf && toId(synchronous(idOf(value)))
    return [{ store: stores.items, id, version: synchronous(versionOf?.(value)) ?? undefined, pending: 'change' }]
  }

  function process({ value, timestamp }: StreamRecord<V>, context: BatchContext<V>): undefined {
    const id = idOf ? toId(idOf(value)) : context.newId()
    const change = { id, version: versionOf?.(value) ?? undefined, timestamp, value }
    const known = idOf && context.ledger(stores.items).find(id)
    if (!known) return admit(context, change)

    if (change.version !== undefined && known.version !== undefined) {
      if (change.version > known.version) return supersede(context, change, known)
      return context.drop(change.version === known.version ? 'duplicate' : 'stale')
    }
    const version = change.version ?? known.version
    const [batchId, knownAt, kept, ...sent] = known.value()
    const duplicate = synchronous(same(known.value()[2], value))
    if (!duplicate && timestamp >= knownAt) return supersede(context, { ...change, version }, known)
    // A dropped record still counts against those that follow it, by its version and its time.
    if (version !== known.version || timestamp > knownAt) {
      remember(context, batchId, { id, version, timestamp: Math.max(timestamp, knownAt), value: kept }, sent)
    }
    return context.drop(duplicate ? 'duplicate' : 'stale')
  }

  /** For an item that is neither pending nor sent. */
  function admit(context: BatchContext<V>, change: BatchChange<V>): undefined {
    if (!synchronous(cancels?.(change.value))) return void batches.put(context, change)
    remember(context, null, change)
    return context.drop('cancelled')
  }

  function supersede(context: BatchContext<V>, change: BatchChange<V>, known: LedgerEntry<Item<V>>): undefined {
    const [batchId, , previous, ...sent] = known.value()
    if (batchId === null) return admit(context, change)
    const open = batches.get(context)
    if (open?.id !== batchId) {
      remember(context, batchId, change, sent.length > 0 ? sent : [previous])
      if (settings.dropsAmendments) return context.drop('amendment')
      context.count('passed', 1)
      return void context.divert('amendments', { id: context.newId(), batchId, previous, value: change.value })
    }
    if (synchronous(cancels?.(change.value))) {
      batches.withdraw(context, open, known)
      admit(context, change)
    } else batches.put(context, change, known)
    // It is the pending record that is dropped.
    return context.drop('replaced')
  }

  function remember(context: BatchContext<V>, batchId: string | null, change: BatchChange<V>, sent: V[] = []): void {
    context
      .ledger(stores.items)
      .put(change.id, [batchId, change.timestamp, change.value, ...sent], { version: change.version })
  }

  function sealing(reason: SealReason): KeyedPunctuator<Batch<V>, SealReason, Outlets<V>> {
    return { load: loadPending, fire: (context) => batches.seal(context, reason) }
  }

  return {
    stores: [stores.open, stores.items, stores.sealed],
    waiting: { store: stores.open, field: 'count' },
    metrics: [batchesSealed, batchSize, batchOverdue, oldestPending(settings.maxWaitMs)],
    outlets: ['amendments'],
    load,
    process,
    punctuators: {
      keyed: {
        idle: { waitForCatchUp: true, load: loadPending, fire: (context, dueAt) => batches.sealIfIdle(context, dueAt) },
        'max-wait': sealing('max-wait'),
        'max-size': sealing('max-size'),
        'max-bytes': { load: loadPending, fire: (context) => batches.sealIfTooLarge(context) },
        manual: sealing('manual'),
      },
    },
  }
}
