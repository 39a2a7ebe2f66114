import { NO_HEADERS } from '../../core/headers.ts'
import { store as defineStore, mapStore, type Store } from '../../state/stores.ts'
import { type OfRecord, type Operator, withValue } from '../operator.ts'
import type { AnyProcessor, KeptRecord } from '../processor.ts'
import type { Load, Range } from '../store-views.ts'
import type { Demand, TableChange, TableView } from '../table/change.ts'
import { keyIn } from '../table/derive.ts'
import { isOvertaken, write } from '../table/materialize.ts'
import type { AnyContext } from '../timeline.ts'
import { type Joiner, type JoinType, UNMATCHED } from './join-type.ts'
import { joinedValue } from './table-join.ts'

// A left key subscribes at the task of its foreign key, which replies with its value then and after each change.

interface Request {
  readonly subscriber: string
  readonly wanted: boolean
}

export interface Reply {
  readonly subscriber: string
  readonly foreignKey: string | null
  readonly found: unknown
}

/** The outlet for a change that has no foreign key to ask, and so is its own reply. */
export const ANSWERED = 'answered'
/** One change is told to this many subscribers at a time, so that a key may have any number of them. */
const PAGE = 256

/** Takes the left table's changes, with their old values. */
export function requests(keyOf: OfRecord<unknown>): Operator {
  return (record, flow) => {
    const { value, old } = record.value as TableChange
    const subscriber = record.key as string
    const [from, to] = [keyIn(keyOf, old, subscriber), keyIn(keyOf, value, subscriber)]
    if (from !== null && from !== to) flow.forward({ ...record, key: from, value: { subscriber, wanted: false } })
    if (to !== null) flow.forward({ ...record, key: to, value: { subscriber, wanted: true } })
    else flow.forward(withValue(record, { subscriber, foreignKey: null, found: null }), ANSWERED)
  }
}

/** Takes requests, and the right table's changes. */
export function subscriptions(name: string, right: TableView): AnyProcessor {
  const subscribers = mapStore<true>(name)
  /** The first subscriber that has not been told of the last change, under that change's timestamp. */
  const untold = defineStore<string>(`${name}-next`)
  const page = (from: string): Load & Range => ({ store: subscribers, from, first: PAGE + 1 })

  function reply(context: AnyContext, to: readonly string[], from: Omit<KeptRecord<unknown>, 'value'>): void {
    const [foreignKey, found] = [context.key, right.read(context)?.value ?? null]
    for (const subscriber of to) context.release(() => ({ subscriber, foreignKey, found }), from)
  }

  function tell(context: AnyContext, start: string, from: Omit<KeptRecord<unknown>, 'value'>): undefined {
    const keys = context
      .entries(subscribers)
      .range(page(start))
      .map(({ subKey }) => subKey)
    reply(context, keys.slice(0, PAGE), from)
    if (keys.length <= PAGE) return void context.state(untold).delete()
    context.state(untold).set(keys[PAGE], from.timestamp)
    context.schedule('resume', { at: 0 })
  }

  const requestIn = (value: unknown): Request | undefined =>
    'subscriber' in Object(value) ? (value as Request) : undefined
  return {
    stores: [subscribers, untold, ...right.stores],
    load({ value }) {
      const request = requestIn(value)
      return [request ? { store: subscribers, subKeys: [request.subscriber] } : page(''), ...right.loads]
    },
    process({ value, timestamp, headers }, context) {
      const request = requestIn(value)
      if (!request) return tell(context, '', { timestamp, headers })
      const cell = context.entries(subscribers).at(request.subscriber)
      if (!request.wanted) return void cell.delete()
      if (!cell.get()) cell.set(true)
      const time = Math.max(timestamp, right.read(context)?.timestamp ?? -1)
      reply(context, [request.subscriber], { timestamp: time, headers })
    },
    punctuators: {
      keyed: {
        resume: {
          fire(context) {
            const start = context.state(untold).get()
            if (start !== undefined) context.fire('tell', [page(start)])
          },
        },
        tell: {
          load: right.loads,
          fire(context) {
            const next = context.state(untold)
            tell(context, next.get() as string, { timestamp: next.timestamp as number, headers: NO_HEADERS })
          },
        },
      },
    },
  }
}

export interface Resolution {
  readonly type: JoinType
  readonly join: Joiner
  readonly keyOf: OfRecord<unknown>
  readonly left: TableView
}

/** Joins each reply with the left key's present value, unless that has moved on to another foreign key. */
export function results(store: Store<unknown>, demand: Demand, { type, join, keyOf, left }: Resolution): AnyProcessor {
  return {
    stores: [store, ...left.stores],
    load: () => left.loads,
    process({ key, value: reply, timestamp }, context) {
      const { foreignKey, found } = reply as Reply
      const value = left.read(context)?.value ?? null
      if (keyIn(keyOf, value, key) !== foreignKey) return context.drop('stale')
      const cell = context.state(store)
      if (isOvertaken(context, cell, timestamp)) return context.drop('stale')
      const joined = joinedValue(type, join, value, found, key)
      if (joined === null && cell.timestamp === undefined) return context.drop(UNMATCHED)
      write(context, cell, demand, joined, timestamp)
    },
  }
}
