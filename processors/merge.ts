import type { Operator } from './operator.ts'

/** The graph does the merging, by giving this step two parents. */
export const merge: Operator = (record, flow) => flow.forward(record)
