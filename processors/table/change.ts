import { RecordError } from '../../core/errors.ts'
import type { AnyStore } from '../../state/stores.ts'
import { synchronous } from '../operator.ts'
import type { Load } from '../store-views.ts'
import type { AnyContext } from '../timeline.ts'

/** What flows between the steps of a table. Null stands for no value. */
export interface TableChange {
  readonly value: unknown
  /** Only if it is in demand. */
  readonly old?: unknown
}

/** What the later steps of a table need. It is final once the topology is defined. */
export interface Demand {
  changes: boolean
  old: boolean
}

export interface Stamped {
  readonly value: unknown
  readonly timestamp: number
}

/** How a processor reads a table's present value for its key. */
export interface TableView {
  readonly stores: readonly AnyStore[]
  readonly loads: readonly Load[]
  read(context: AnyContext): Stamped | undefined
}

export function changeOf(demand: Demand, value: unknown, old: () => unknown): TableChange {
  return demand.old ? { value, old: old() } : { value }
}

/** A forgotten `return` must not pass for a deletion. */
export function tableValue(result: unknown): unknown {
  if (synchronous(result) !== undefined) return result
  throw new RecordError('NO_VALUE', 'A value of a table is undefined. Give it a value, or null to delete the key.')
}
