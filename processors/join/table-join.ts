import type { AnyProcessor } from '../processor.ts'
import { changeOf, type Demand, type TableChange, type TableView, tableValue } from '../table/change.ts'
import { type Joiner, type JoinType, type Side, standsAlone, UNMATCHED } from './join-type.ts'

/** The joined value, or null. A side that has no value is null. */
export function joinedValue(type: JoinType, join: Joiner, left: unknown, right: unknown, key: string): unknown {
  const present = left === null ? right !== null && type === 'outer' : right !== null || type !== 'inner'
  return present ? tableValue(join(left ?? undefined, right ?? undefined, key)) : null
}

export function joinedView(type: JoinType, join: Joiner, left: TableView, right: TableView): TableView {
  return {
    stores: [...left.stores, ...right.stores],
    loads: [...left.loads, ...right.loads],
    read(context) {
      const [a, b] = [left.read(context), right.read(context)]
      const value = joinedValue(type, join, a?.value ?? null, b?.value ?? null, context.key)
      return value === null ? undefined : { value, timestamp: Math.max(a?.timestamp ?? -1, b?.timestamp ?? -1) }
    },
  }
}

/** Joins one side's changes with the other's present value. A side that stands alone must give its old values. */
export function tableJoin(type: JoinType, join: Joiner, side: Side, other: TableView, demand: Demand): AnyProcessor {
  return {
    stores: other.stores,
    load: () => other.loads,
    process({ key, value: change, timestamp }, context) {
      const { value, old } = change as TableChange
      const found = other.read(context)
      if (!found && (!standsAlone(type, side) || (value === null && old === null))) return context.drop(UNMATCHED)
      const theirs = found?.value ?? null
      const joined = (mine: unknown): unknown =>
        side === 'left' ? joinedValue(type, join, mine, theirs, key) : joinedValue(type, join, theirs, mine, key)
      context.forward(
        changeOf(demand, joined(value), () => joined(old)),
        Math.max(timestamp, found?.timestamp ?? -1),
      )
    },
  }
}
