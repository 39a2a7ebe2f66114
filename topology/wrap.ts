import { TopologyError } from '../core/errors.ts'
import type { Graph, Tail } from './graph.ts'
import type { TableNode } from './table-node.ts'

/** Makes the handles that users get. The steps take it as an argument, since handles lead to one another. */
export interface Wrap {
  stream(tail: Tail): object
  table(node: TableNode): object
}

export const streamTails = new WeakMap<object, Tail>()
export const tableNodes = new WeakMap<object, TableNode>()

/** What stands behind a handle that the method `kind` was given. */
export function unwrap<T extends { readonly graph: Graph }>(
  graph: Graph,
  kind: string,
  found: T | undefined,
  wanted: string,
): T {
  if (found?.graph === graph) return found
  throw new TopologyError('NOT_A_STREAM', `${kind}() takes ${wanted} of the same topology.`)
}

/** An object with a method of each name. */
export function methods<Name extends string, Method>(
  names: readonly Name[],
  make: (name: Name) => Method,
): Record<Name, Method> {
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, Method>
}
