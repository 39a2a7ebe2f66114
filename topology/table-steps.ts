import { z } from 'zod'
import { ConfigError } from '../core/errors.ts'
import { checkOptions } from '../core/options.ts'
import type { Topic } from '../core/topic.ts'
import { type OfRecord, synchronous } from '../processors/operator.ts'
import { tableValue } from '../processors/table/change.ts'
import { changedValues, type Derivation, derivedChanges, derivedView, regroup } from '../processors/table/derive.ts'
import { tableTotals } from '../processors/table/materialize.ts'
import { type SuppressOptions, suppress, TABLE_UPDATES } from '../processors/table/suppress.ts'
import { checkCallback, checkName } from './callbacks.ts'
import { crossingOptions, move } from './crossing.ts'
import { foldSteps } from './folds.ts'
import { append, type Tail } from './graph.ts'
import { writeTo } from './stateless-steps.ts'
import { checkLasting, checkStore, noDemand, storedTable, type TableNode, tableNode } from './table-node.ts'
import type { Wrap } from './wrap.ts'

const streamOptions = z.strictObject({ tombstones: z.boolean().default(false) })

function derived(node: TableNode, kind: 'filter' | 'mapValues', derive: Derivation): TableNode {
  const demand = noDemand()
  const operator = derivedChanges(derive, demand, kind === 'filter')
  return tableNode(
    { ...node, view: derivedView(node.view, derive) },
    demand,
    () => append(node.changes(), { role: 'operator', kind, operator }),
    () => node.changes(true),
  )
}

export function tableSteps(node: TableNode, wrap: Wrap): object {
  const values = (tombstones: boolean): Tail =>
    append(node.changes(), { role: 'operator', kind: 'toStream', operator: changedValues(tombstones) })
  return {
    toStream: (options: object = {}) =>
      wrap.stream(values(checkOptions('toStream()', streamOptions, options).tombstones)),

    to(topic: Topic<unknown>) {
      if (topic?.tombstones) return writeTo(values(true), topic)
      throw new ConfigError(
        'BAD_OPTION',
        'to(): a table writes deletions, so it needs a topic with "tombstones: true". To leave them out, use toStream().',
      )
    },

    filter(given: unknown) {
      const keep = checkCallback('filter', given)
      return wrap.table(derived(node, 'filter', (value, key) => (synchronous(keep(value, key)) ? value : null)))
    },

    mapValues(given: unknown) {
      const map = checkCallback('mapValues', given)
      return wrap.table(derived(node, 'mapValues', (value, key) => tableValue(map(value, key))))
    },

    suppress(name: string, options: SuppressOptions) {
      const demand = noDemand()
      const { processor, viewOver } = suppress(checkName('suppress', name), options, TABLE_UPDATES, demand)
      const tail = append(node.changes(true), { role: 'processor', kind: 'suppress', name, processor, mayEnd: true })
      return wrap.table(
        tableNode({ graph: node.graph, name, writer: name, view: viewOver(node.view) }, demand, () => tail),
      )
    },

    groupBy(name: string, given: unknown, options: object = {}) {
      const { key, partitions } = checkOptions(`Step "${checkName('groupBy', name)}"`, crossingOptions, {
        ...options,
        key: given,
      })
      checkLasting('groupBy', node)
      const operator = regroup(key as OfRecord<unknown>)
      const keyed = append(node.changes(true), {
        role: 'operator',
        kind: 'groupBy',
        name: `${name}#key`,
        operator,
        fansOut: true,
      })
      const moved = move(keyed, name, { partitions })
      return foldSteps('subtract', (kind, target, fold) => {
        const store = checkStore(kind, target)
        return wrap.table(storedTable(kind, store, (demand) => tableTotals(store, demand, fold), moved))
      })
    },
  }
}
