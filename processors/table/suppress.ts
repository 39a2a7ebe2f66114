import { z } from 'zod'
import { type Headers, NO_HEADERS } from '../../core/headers.ts'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption, spanOption } from '../../core/units.ts'
import { mapStore } from '../../state/stores.ts'
import type { AnyProcessor } from '../processor.ts'
import type { Entry } from '../store-views.ts'
import { type AnyContext, END_OF_TIME, Timeline } from '../timeline.ts'
import type { Change, Demand, TableView } from './change.ts'

export interface SuppressOptions {
  /** In event time, from the first update that is held. Later ones replace it, and do not make it wait longer. */
  readonly for: Duration
  /** Lets the wait end on the wall clock, once the step has had no record for this long. */
  readonly idle?: Duration
}

/** What is held apart within a key, and how an update replaces the one before. */
export interface Updates<U> {
  idOf(update: U): string
  replace(held: U, update: U): U
}

export const TABLE_UPDATES: Updates<Change> = { idOf: () => '', replace: ({ old }, { value }) => ({ value, old }) }

interface Held<U> {
  readonly update: U
  readonly headers?: Headers
}

export interface Suppression {
  readonly processor: AnyProcessor
  /** For a table: it has its old value for as long as an update is held. */
  viewOver(view: TableView): TableView
}

const suppressOptions = z.strictObject({ for: spanOption, idle: durationOption.optional() })

export function suppress<U>(name: string, options: SuppressOptions, updates: Updates<U>, demand: Demand): Suppression {
  const { for: delayMs, idle: idleMs } = checkOptions(`Step "${name}"`, suppressOptions, options)
  const store = mapStore<Held<U>>(name)
  const held = new Timeline(store, 'held')
  const loads = [held.span(0, END_OF_TIME), held.head]
  const find = (context: AnyContext, id: string): Entry<Held<U>> | undefined =>
    held.between(context, 0, END_OF_TIME).find((entry) => held.idOf(entry) === id)

  function letGo(entry: Entry<Held<U>>, context: AnyContext): void {
    const { update, headers = NO_HEADERS } = entry.get() as Held<U>
    if (demand.changes) context.release(() => update, { timestamp: entry.timestamp as number, headers })
  }

  const processor: AnyProcessor = {
    stores: [store],
    load: () => loads,
    process({ value, timestamp, headers }, context) {
      context.advance(held.name, timestamp)
      const id = updates.idOf(value as U)
      const entry = find(context, id)
      const update = entry ? updates.replace((entry.get() as Held<U>).update, value as U) : (value as U)
      const kept = headers.length > 0 ? { update, headers } : { update }
      held.set(context, entry ?? held.at(context, timestamp, id), timestamp, kept, timestamp)
      if (entry) context.drop('replaced')
    },
    punctuators: { keyed: { [held.name]: held.punctuator({ delayMs, idleMs }, letGo) } },
  }
  return {
    processor,
    viewOver: (view) => ({
      stores: [...view.stores, store],
      loads: [...view.loads, ...loads],
      read(context) {
        const change = find(context, '')?.get()?.update as Change | undefined
        if (!change) return view.read(context)
        return change.old === null ? undefined : { value: change.old, timestamp: -1 }
      },
    }),
  }
}
