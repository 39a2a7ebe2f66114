import type { WindowStore } from '../../state/stores.ts'
import { Timeline } from '../timeline.ts'

/** Tumbling and hopping windows leave their `end` out. Sliding windows and sessions include it. */
export interface Window {
  readonly start: number
  readonly end: number
}

export interface Windowed<V> extends Window {
  readonly value: V
}

/** Where a window store keeps its windows: by their end, and then their start. */
export interface WindowRows<V> {
  readonly open: Timeline<V>
  readonly closed: Timeline<V>
}

export function windowRows<V>(store: WindowStore<V>): WindowRows<V> {
  return { open: new Timeline(store, 'open'), closed: new Timeline(store, 'closed') }
}

export function windowOf(timeline: Timeline<unknown>, row: { readonly subKey: string }): Window {
  return { start: Number(timeline.idOf(row)), end: timeline.timeOf(row) }
}
