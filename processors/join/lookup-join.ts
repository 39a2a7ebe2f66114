import type { Store } from '../../state/stores.ts'
import { NULL_VALUE } from '../fold.ts'
import { type AnyRecord, type OfRecord, synchronous } from '../operator.ts'
import type { AnyProcessor } from '../processor.ts'
import type { TableView } from '../table/change.ts'
import { keyIn } from '../table/derive.ts'
import type { AnyContext } from '../timeline.ts'
import { type Joiner, type JoinType, UNMATCHED } from './join-type.ts'

function joining(
  type: JoinType,
  join: Joiner,
  find: (record: AnyRecord, context: AnyContext) => unknown,
): AnyProcessor['process'] {
  return (record, context) => {
    if (record.value === null) return context.drop(NULL_VALUE)
    const found = find(record, context)
    if (found === undefined && type === 'inner') return context.drop(UNMATCHED)
    context.forward(synchronous(join(record.value, found, record.key)))
  }
}

/** Joins a record with its key's present value in a table. */
export function streamTableJoin(type: JoinType, table: TableView, join: Joiner): AnyProcessor {
  return {
    stores: table.stores,
    load: table.loads.length > 0 ? () => table.loads : undefined,
    process: joining(type, join, ({ key }, context) => (key === null ? undefined : table.read(context)?.value)),
  }
}

/** Joins a record with the value of any key in a global table. */
export function globalJoin(
  type: JoinType,
  store: Store<unknown>,
  keyOf: OfRecord<unknown>,
  join: Joiner,
): AnyProcessor {
  const wanted = ({ key, value }: AnyRecord): string | null => keyIn(keyOf, value, key)
  return {
    lookups: [store],
    load(record) {
      const key = wanted(record)
      return key === null ? [] : [{ store, key }]
    },
    process: joining(type, join, (record, context) => {
      const key = wanted(record)
      return key === null ? undefined : context.lookup(store, key)
    }),
  }
}
