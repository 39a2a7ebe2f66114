import { toKey } from '../../core/key.ts'
import { type OfRecord, type Operator, synchronous, withValue } from '../operator.ts'
import { changeOf, type Demand, type TableChange, type TableView } from './change.ts'

/** From one value of a table to one of the next, or to null. */
export type Derivation = (value: unknown, key: string) => unknown

export function derivedView(view: TableView, derive: Derivation): TableView {
  return {
    ...view,
    read(context) {
      const found = view.read(context)
      const value = found ? derive(found.value, context.key) : null
      return found && value !== null ? { value, timestamp: found.timestamp } : undefined
    },
  }
}

/** With `filters`, a change from no value to none is dropped, where the old value is known. */
export function derivedChanges(derive: Derivation, demand: Demand, filters: boolean): Operator {
  return (record, flow) => {
    const { value, old } = record.value as TableChange
    const apply = (given: unknown): unknown => (given === null ? null : derive(given, record.key as string))
    const change = changeOf(demand, apply(value), () => apply(old))
    if (filters && change.value === null && change.old === null) flow.drop('filtered')
    else flow.forward(withValue(record, change))
  }
}

export function changedValues(tombstones: boolean): Operator {
  return (record, flow) => {
    const { value } = record.value as TableChange
    if (value === null && !tombstones) flow.drop('deletion')
    else flow.forward(withValue(record, value))
  }
}

/** The key that a user's callback finds in a table's value, if there is a value and it has one. */
export function keyIn(keyOf: OfRecord<unknown>, value: unknown, key: string | null): string | null {
  const found = value === null ? null : synchronous(keyOf(value, key))
  return found == null ? null : toKey(found)
}

/** A value that changes group leaves the old one first. One that stays is replaced in a single change. */
export function regroup(keyOf: OfRecord<unknown>): Operator {
  return (record, flow) => {
    const { value, old } = record.value as TableChange
    const [from, to] = [keyIn(keyOf, old, record.key), keyIn(keyOf, value, record.key)]
    if (from !== null && from !== to) flow.forward({ ...record, key: from, value: { value: null, old } })
    if (to !== null) flow.forward({ ...record, key: to, value: { value, old: from === to ? old : null } })
    if (from === null && to === null) flow.drop('no-group')
  }
}
