import type { Store } from '../../state/stores.ts'
import { type Fold, NULL_VALUE } from '../fold.ts'
import type { AnyProcessor } from '../processor.ts'
import type { Cell } from '../store-views.ts'
import type { AnyContext } from '../timeline.ts'
import { changeOf, type Demand, type TableChange, type TableView, tableValue } from './change.ts'

export function storeView(store: Store<unknown>): TableView {
  return {
    stores: [store],
    loads: [],
    read(context) {
      const cell = context.state(store)
      const value = cell.get()
      return value == null ? undefined : { value, timestamp: cell.timestamp ?? -1 }
    },
  }
}

/** Stores the key's new value, and passes the change on. */
export function write(
  context: AnyContext,
  cell: Cell<unknown>,
  demand: Demand,
  value: unknown,
  time: number,
): undefined {
  const change = changeOf(demand, value, () => cell.get() ?? null)
  if (value === null) cell.delete()
  else cell.set(value, time)
  if (demand.changes) context.forward(change, time)
}

/** A redriven record has lost its place in the order of arrival, so its timestamp decides. */
export function isOvertaken({ attempts }: AnyContext, cell: Cell<unknown>, timestamp: number): boolean {
  return attempts > 0 && timestamp < (cell.timestamp ?? -1)
}

/** Keeps each key's last value, in order of arrival. */
export function latest(store: Store<unknown>, demand: Demand): AnyProcessor {
  return {
    stores: [store],
    process({ value, timestamp }, context) {
      const cell = context.state(store)
      if (isOvertaken(context, cell, timestamp)) return context.drop('stale')
      write(context, cell, demand, tableValue(value), timestamp)
    },
  }
}

function folding(store: Store<unknown>, demand: Demand, next: Fold['add']): AnyProcessor {
  return {
    stores: [store],
    process({ key, value, timestamp }, context) {
      if (value === null) return context.drop(NULL_VALUE)
      const cell = context.state(store)
      write(context, cell, demand, next(cell.get(), value, key) ?? null, Math.max(timestamp, cell.timestamp ?? -1))
    },
  }
}

/** Folds a stream's records. A total of null deletes the key. */
export function streamTotals(store: Store<unknown>, demand: Demand, fold: Fold): AnyProcessor {
  return folding(store, demand, fold.add)
}

/** Folds a regrouped table's changes: the old value is taken out, and then the new one is added. */
export function tableTotals(store: Store<unknown>, demand: Demand, fold: Fold): AnyProcessor {
  return folding(store, demand, (before, change, key) => {
    const { value, old } = change as TableChange
    const total = old === null || before === undefined ? before : fold.subtract(before, old, key)
    return value === null ? total : fold.add(total, value, key)
  })
}
