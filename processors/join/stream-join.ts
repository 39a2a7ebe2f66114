import { z } from 'zod'
import { type Headers, NO_HEADERS } from '../../core/headers.ts'
import { callback, checkOptions } from '../../core/options.ts'
import { type Duration, durationOption, spanOption } from '../../core/units.ts'
import { mapStore } from '../../state/stores.ts'
import { NULL_VALUE } from '../fold.ts'
import { LATE, LATE_RECORDS } from '../late-records.ts'
import type { AnyProcessor, StreamRecord } from '../processor.ts'
import type { Entry } from '../store-views.ts'
import { type AnyContext, Timeline } from '../timeline.ts'
import { type JoinType, opposite, type Side, standsAlone } from './join-type.ts'

export interface JoinWindow {
  /** How far a right record may lie from a left one, either way. Both ends are included. */
  readonly within: Duration | { readonly before: Duration; readonly after: Duration }
  /** How long records may be out of order. */
  readonly grace: Duration
  /** Lets unmatched records go on the wall clock, once the join has had no record for this long. */
  readonly idle?: Duration
}

/** The step's input, and what its `late` outlet gives. */
export interface Sided {
  readonly side: Side
  readonly value: unknown
}

/** The step's output. The user's function follows in a step of its own, so that a dead letter holds both values. */
export type Pair = Partial<Record<Side, unknown>>

interface Unmatched {
  readonly value: unknown
  readonly headers?: Headers
}

interface Half {
  /** How far before and after one of its records the partners lie. */
  readonly beforeMs: number
  readonly afterMs: number
  readonly records: Timeline<unknown>
  /** Those that have had no partner yet, if they give a result too. */
  readonly unmatched: Timeline<Unmatched> | undefined
}

const reach = z.preprocess(
  (given) => (typeof given === 'string' ? { before: given, after: given } : given),
  z.strictObject({ before: spanOption, after: spanOption }),
)
const joinWindow = z.strictObject({
  within: reach,
  grace: spanOption,
  idle: durationOption.optional(),
  late: callback.optional(),
})

export function streamJoin(name: string, type: JoinType, options: JoinWindow): AnyProcessor {
  const { within, grace, idle: idleMs, late: routesLate } = checkOptions(`Step "${name}"`, joinWindow, options)
  const keepMs = within.before + within.after + grace
  const store = mapStore<never>(name)
  const half = (side: Side, beforeMs: number, afterMs: number): Half => ({
    beforeMs,
    afterMs,
    records: new Timeline<unknown>(store, side),
    unmatched: standsAlone(type, side) ? new Timeline<Unmatched>(store, `unmatched-${side}`) : undefined,
  })
  const halves = { right: half('right', within.after, within.before), left: half('left', within.before, within.after) }

  /** Its partners can no longer come in time. */
  function isClosed(context: AnyContext, { afterMs, unmatched }: Half, timestamp: number): boolean {
    const time = unmatched ? context.timeOf(unmatched.name) : Math.max(context.timeOf('left'), context.timeOf('right'))
    return timestamp + afterMs + grace < time
  }

  /** Returns whether it found a partner. */
  function match({ value: sided, timestamp, headers }: StreamRecord<unknown>, context: AnyContext): boolean {
    const { side, value } = sided as Sided
    const [{ beforeMs, afterMs }, { records, unmatched }] = [halves[side], halves[opposite(side)]]
    const from = Math.max(timestamp - beforeMs, context.timeOf(records.name) - keepMs)
    const partners = records.between(context, from, timestamp + afterMs)
    for (const partner of partners) {
      const pair = side === 'left' ? { left: value, right: partner.get() } : { left: partner.get(), right: value }
      context.release(() => pair, { timestamp: Math.max(timestamp, partner.timestamp as number), headers })
    }
    for (const entry of unmatched?.between(context, from, timestamp + afterMs) ?? []) entry.delete()
    return partners.length > 0
  }

  const punctuators = Object.entries(halves).flatMap(([side, { afterMs, records, unmatched }]) => {
    function letGo(entry: Entry<Unmatched>, context: AnyContext): void {
      const { value, headers = NO_HEADERS } = entry.get() as Unmatched
      context.release(() => ({ [side]: value }), { timestamp: entry.timestamp as number, headers })
    }
    const expiry = [records.name, records.punctuator({ delayMs: keepMs + 1 })]
    const delayMs = afterMs + grace + 1
    return unmatched ? [expiry, [unmatched.name, unmatched.punctuator({ delayMs, idleMs }, letGo)]] : [expiry]
  })

  return {
    stores: [store],
    metrics: [LATE_RECORDS],
    outlets: [LATE],
    load({ value, timestamp }) {
      const { side } = value as Sided
      const [mine, theirs] = [halves[side], halves[opposite(side)]]
      const [from, to] = [timestamp - mine.beforeMs, timestamp + mine.afterMs]
      const loads = [mine.records.head, mine.records.span(timestamp, timestamp), theirs.records.span(from, to)]
      if (mine.unmatched) loads.push(mine.unmatched.head, mine.unmatched.span(timestamp, timestamp))
      if (theirs.unmatched) loads.push(theirs.unmatched.span(from, to))
      return loads
    },
    process(record, context) {
      const { key, timestamp, headers } = record
      const { side, value } = record.value as Sided
      const mine = halves[side]
      if (value === null) return context.drop(NULL_VALUE)
      if (key === null) return void context.forward({ [side]: value })
      context.advance(mine.records.name, timestamp)
      for (const { unmatched } of [halves.left, halves.right]) if (unmatched) context.advance(unmatched.name, timestamp)
      const late = isClosed(context, mine, timestamp)
      if (late) context.measure(LATE_RECORDS, 1)
      if (late && routesLate) return void context.divert(LATE, record.value)

      mine.records.append(context, timestamp, value)
      if (match(record, context) || !mine.unmatched) return
      if (late) context.forward({ [side]: value })
      else mine.unmatched.append(context, timestamp, headers.length > 0 ? { value, headers } : { value })
    },
    punctuators: { keyed: Object.fromEntries(punctuators) },
  }
}
