import type { Store } from '../state/stores.ts'
import { synchronous } from './operator.ts'
import type { Processor } from './processor.ts'

export function leftJoin<V, R, N>(
  table: Store<R>,
  join: (value: V, found: R | undefined, key: string) => N,
): Processor<V, N> {
  return {
    stores: [table],
    process: ({ key, value }, context) =>
      void context.forward(synchronous(join(value, context.state(table).get(), key))),
  }
}
