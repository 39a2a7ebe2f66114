import { TopologyError } from '../core/errors.ts'
import { groupByKey } from './crossing.ts'
import { groupedSteps } from './grouped-steps.ts'
import { globalJoinSteps, keyedSteps } from './join-steps.ts'
import { queueSteps } from './queue-steps.ts'
import { statelessSteps } from './stateless-steps.ts'
import { tableJoinSteps } from './table-joins.ts'
import { tableSteps } from './table-steps.ts'
import { streamTails, tableNodes, type Wrap } from './wrap.ts'

/** The types leave these steps out, but Node runs a file without checking them. */
function refusing(steps: object): object {
  const refuse = (step: string): never => {
    throw new TopologyError('NOT_GROUPED', `${step}() keeps state by key. Call groupBy() or groupByKey() before it.`)
  }
  return Object.fromEntries(Object.keys(steps).map((step) => [step, () => refuse(step)]))
}

/** Gives each handle the steps that `handles.ts` lists for it. */
export const makeHandle: Wrap = {
  stream(tail) {
    const { kind } = tail
    const grouped = groupedSteps(tail, makeHandle)
    const handle = Object.freeze({
      kind,
      ...(kind !== 'grouped' && refusing(grouped)),
      ...statelessSteps(tail, makeHandle),
      ...queueSteps(tail, makeHandle),
      ...globalJoinSteps(tail, makeHandle),
      ...(kind !== 'spread' && keyedSteps(tail, makeHandle)),
      ...(kind === 'grouped' && grouped),
      ...(kind === 'plain' && { groupByKey: (options?: object) => makeHandle.stream(groupByKey(tail, options)) }),
    })
    streamTails.set(handle, tail)
    return handle
  },

  table(node) {
    const handle = Object.freeze({
      kind: 'table',
      ...tableSteps(node, makeHandle),
      ...tableJoinSteps(node, makeHandle),
    })
    tableNodes.set(handle, node)
    return handle
  },
}
