import { groupByKey } from './crossing.ts'
import { groupedSteps } from './grouped-steps.ts'
import { globalJoinSteps, keyedSteps } from './join-steps.ts'
import { queueSteps } from './queue-steps.ts'
import { statelessSteps } from './stateless-steps.ts'
import { tableJoinSteps } from './table-joins.ts'
import { tableSteps } from './table-steps.ts'
import { streamTails, tableNodes, type Wrap } from './wrap.ts'

/** Gives each handle the steps that `handles.ts` lists for it. */
export const makeHandle: Wrap = {
  stream(tail) {
    const { kind } = tail
    const handle = Object.freeze({
      kind,
      ...statelessSteps(tail, makeHandle),
      ...queueSteps(tail, makeHandle),
      ...globalJoinSteps(tail, makeHandle),
      ...(kind !== 'spread' && keyedSteps(tail, makeHandle)),
      ...(kind === 'grouped' && groupedSteps(tail, makeHandle)),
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
