import { TopologyError } from '../core/errors.ts'
import { ANSWERED, type Reply, requests, results, subscriptions } from '../processors/join/foreign-key-join.ts'
import { type Joiner, opposite, SIDES, standsAlone } from '../processors/join/join-type.ts'
import { joinedView, tableJoin } from '../processors/join/table-join.ts'
import { checkCallback } from './callbacks.ts'
import { cross, move } from './crossing.ts'
import { append, follow, type Tail } from './graph.ts'
import { joinType } from './join-steps.ts'
import { merged } from './stateless-steps.ts'
import { checkLasting, checkStore, noDemand, storedTable, type TableNode, tableNode } from './table-node.ts'
import { methods, tableNodes, unwrap, type Wrap } from './wrap.ts'

function joinByKey(kind: string, left: TableNode, right: TableNode, join: Joiner): TableNode {
  const shared = left.view.stores.find((store) => right.view.stores.includes(store))
  if (shared) {
    throw new TopologyError(
      'SELF_JOIN',
      `${kind}(): both tables come from store "${shared.name}", so each change would be joined twice. Use mapValues on that table.`,
    )
  }
  const type = joinType(kind)
  const nodes = { left, right }
  const demand = noDemand()
  function build(): Tail {
    const [first, second] = SIDES.map((side) => {
      const processor = tableJoin(type, join, side, nodes[opposite(side)].view, demand)
      return append(nodes[side].changes(standsAlone(type, side)), { role: 'processor', kind, processor })
    })
    return merged(first, second)
  }
  const parts = { ...left, view: joinedView(type, join, left.view, right.view) }
  return tableNode(parts, demand, build, () => [left.changes(true), right.changes(true)])
}

function joinByForeignKey(
  kind: string,
  left: TableNode,
  right: TableNode,
  given: unknown,
  key: unknown,
  join: Joiner,
): TableNode {
  const store = checkStore(kind, given)
  const { name } = store
  const keyOf = checkCallback(kind, key)
  for (const node of [left, right]) checkLasting(kind, node)
  const asked = append(left.changes(true), {
    role: 'operator',
    kind: 'request',
    name: `${name}#request`,
    operator: requests(keyOf),
    fansOut: true,
  })
  const keeper = `${name}-keys`
  const replies = append(
    move(asked, `${name}-requests`),
    { role: 'processor', kind: 'subscribe', name: keeper, processor: subscriptions(keeper, right.view) },
    right.changes(),
  )
  const resolution = { type: joinType(kind), join, keyOf, left: left.view }
  return storedTable(
    kind,
    store,
    (demand) => results(store, demand, resolution),
    cross(replies, `${name}-replies`, { key: ({ subscriber }: Reply) => subscriber }),
    [follow(asked, asked.step, ANSWERED)],
  )
}

export function tableJoinSteps(node: TableNode, wrap: Wrap): object {
  const nodeOf = (kind: string, other: object): TableNode => unwrap(node.graph, kind, tableNodes.get(other), 'a table')
  return {
    ...methods(
      ['join', 'leftJoin', 'outerJoin'],
      (kind) => (other: object, join: unknown) =>
        wrap.table(joinByKey(kind, node, nodeOf(kind, other), checkCallback<Joiner>(kind, join))),
    ),
    ...methods(
      ['joinByForeignKey', 'leftJoinByForeignKey'],
      (kind) => (store: unknown, other: object, key: unknown, join: unknown) =>
        wrap.table(joinByForeignKey(kind, node, nodeOf(kind, other), store, key, checkCallback<Joiner>(kind, join))),
    ),
  }
}
