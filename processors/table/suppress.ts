import { z } from 'zod'
import { type Headers, NO_HEADERS } from '../../core/headers.ts'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption, spanOption } from '../../core/units.ts'
import { mapStore } from '../../state/stores.ts'
import type { AnyProcessor } from '../processor.ts'
import type { Cell, Entry, Load } from '../store-views.ts'
import { type AnyContext, Timeline } from '../timeline.ts'
import type { Demand, TableChange, TableView } from './change.ts'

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

export const TABLE_UPDATES: Updates<TableChange> = { idOf: () => '', replace: ({ old }, { value }) => ({ value, old }) }

interface Held<U> {
  readonly update: U
  readonly headers?: Headers
}

export interface Suppression {
  readonly processor: AnyProcessor
  /** For a table: it has its old value for as long as an update is held. */
  viewOver(view: TableView): TableView
}

/** Begins the sub-key of an update. It sorts after the timeline's. */
const UPDATE = 'update '

const suppressOptions = z.strictObject({ for: spanOption, idle: durationOption.optional() })

export function suppress<U>(name: string, options: SuppressOptions, updates: Updates<U>, demand: Demand): Suppression {
  const { for: delayMs, idle: idleMs } = checkOptions(`Step "${name}"`, suppressOptions, options)
  const store = mapStore<Held<U>>(name)
  /** The ids, by when each was first held. */
  const due = new Timeline<unknown>(store, 'held')
  const updateLoad = (id: string): Load => ({ store, subKeys: [UPDATE + id] })
  const updateOf = (context: AnyContext, id: string): Cell<Held<U>> => context.entries(store).at(UPDATE + id)

  function letGo(entry: Entry<unknown>, context: AnyContext): void {
    const cell = updateOf(context, due.idOf(entry))
    const { update, headers = NO_HEADERS } = cell.get() as Held<U>
    if (demand.changes) context.release(() => update, { timestamp: cell.timestamp as number, headers })
    cell.delete()
  }

  const processor: AnyProcessor = {
    stores: [store],
    load: ({ value, timestamp }) => [updateLoad(updates.idOf(value as U)), due.head, due.span(timestamp, timestamp)],
    process({ value, timestamp, headers }, context) {
      context.advance(due.name, timestamp)
      const id = updates.idOf(value as U)
      const cell = updateOf(context, id)
      const held = cell.get()
      const update = held ? updates.replace(held.update, value as U) : (value as U)
      cell.set(headers.length > 0 ? { update, headers } : { update }, timestamp)
      if (held) context.drop('replaced')
      else due.set(context, due.at(context, timestamp, id), timestamp, true, timestamp)
    },
    punctuators: { keyed: { [due.name]: due.punctuator({ delayMs, idleMs }, letGo, () => [{ store, from: UPDATE }]) } },
  }
  return {
    processor,
    viewOver: (view) => ({
      stores: [...view.stores, store],
      loads: [...view.loads, updateLoad('')],
      read(context) {
        const change = updateOf(context, '').get()?.update as TableChange | undefined
        if (!change) return view.read(context)
        return change.old === null ? undefined : { value: change.old, timestamp: -1 }
      },
    }),
  }
}
