import { z } from 'zod'
import { TopologyError } from '../core/errors.ts'
import { checkOptions } from '../core/options.ts'
import type { AnyProcessor } from '../processors/processor.ts'
import type { Demand, TableView } from '../processors/table/change.ts'
import { storeView } from '../processors/table/materialize.ts'
import type { Store } from '../state/stores.ts'
import { append, type Graph, type Tail } from './graph.ts'

/** A table while the topology is being defined. */
export interface TableNode {
  readonly graph: Graph
  /** That of its store, or of the first that it is derived from. */
  readonly name: string
  /** The step that writes that store. */
  readonly writer: string
  readonly view: TableView
  /** Where its changes come out. Until this is called it makes none, so a table that is only looked up costs no step. */
  changes(withOld?: boolean): Tail
}

const storeOption = z.object({
  store: z.object({ kind: z.literal('value', 'must come from store()') }, 'must come from store()'),
})

export function checkStore(kind: string, store: unknown): Store<unknown> {
  checkOptions(`${kind}()`, storeOption, { store })
  return store as Store<unknown>
}

/** `build` adds the table's steps, and `wantOld` asks the tables before it for their old values. */
export function tableNode(
  parts: Omit<TableNode, 'changes'>,
  demand: Demand,
  build: () => Tail,
  wantOld: () => unknown = () => {},
): TableNode {
  let tail: Tail | undefined
  return {
    ...parts,
    changes(withOld = false) {
      tail ??= build()
      demand.changes = true
      demand.old ||= withOld
      if (withOld) wantOld()
      return tail
    },
  }
}

export function noDemand(): Demand {
  return { changes: false, old: false }
}

/** Adds the step that writes a table's store, after one tail or several. */
export function storedTable(
  kind: string,
  store: Store<unknown>,
  make: (demand: Demand) => AnyProcessor,
  tail: Tail,
  others: readonly Tail[] = [],
  step = store.name,
): TableNode {
  const { name } = store
  const demand = noDemand()
  const changes = append(
    tail,
    { role: 'processor', kind, name: step, processor: make(demand), mayEnd: true },
    ...others,
  )
  return tableNode({ graph: tail.graph, name, writer: step, view: storeView(store) }, demand, () => changes)
}

/** For a step that keeps something of each value until the table says that it has gone. */
export function checkLasting(kind: string, { view }: TableNode): void {
  const store = view.stores.find(({ retentionMs }) => retentionMs < Infinity)
  if (!store) return
  throw new TopologyError(
    'TABLE_EXPIRES',
    `${kind}(): store "${store.name}" has a retention, and a value that expires would never be taken out of the result. Remove it, and delete keys with null.`,
  )
}
