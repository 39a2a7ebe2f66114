import { RecordError } from '../core/errors.ts'
import type { Store } from '../state/stores.ts'
import { synchronous } from './operator.ts'
import type { Processor } from './processor.ts'

export interface Aggregation<V, A> {
  readonly store: Store<A>
  initial(key: string): A
  add(total: A, value: V, key: string): A | null
  /** Whether any step takes the updates. If none does, they are not drops. */
  isRead(): boolean
}

export function aggregate<V, A>({ store, initial, add, isRead }: Aggregation<V, A>): Processor<V, A> {
  return {
    stores: [store],
    process({ key, value }, context) {
      const cell = context.state(store)
      const total = synchronous(add(cell.get() ?? synchronous(initial(key)), value, key))
      if (total === undefined) {
        throw new RecordError(
          'NO_AGGREGATE',
          'The callback returned nothing. Return the new total, or null to delete it.',
        )
      }
      if (total === null) return void cell.delete()
      cell.set(total)
      if (isRead()) context.forward(total)
    },
  }
}
