import { z } from 'zod'
import { TopologyError } from '../core/errors.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { hotKeyOptions } from '../core/spreader.ts'
import { isSqlTable, type SqlTable } from '../core/sql-table.ts'
import type { Topic } from '../core/topic.ts'
import { topicOption } from '../processors/check-processor.ts'
import { filter } from '../processors/filter.ts'
import { flatMap } from '../processors/flat-map.ts'
import { map, withChanges } from '../processors/map.ts'
import { mapValues } from '../processors/map-values.ts'
import { merge } from '../processors/merge.ts'
import { type OfRecord, type Operator, synchronous, withValue } from '../processors/operator.ts'
import { peek } from '../processors/peek.ts'
import { route } from '../processors/route.ts'
import { split } from '../processors/split.ts'
import { checkCallback, checkName } from './callbacks.ts'
import { cross, crossingOptions } from './crossing.ts'
import { append, follow, KINDS, type Kind, type Tail } from './graph.ts'
import { streamTails, type Wrap } from './wrap.ts'

export function merged(tail: Tail, ...others: Tail[]): Tail {
  const all = [tail, ...others]
  return {
    ...append(tail, { role: 'operator', kind: 'merge', operator: merge }, ...others),
    kind: KINDS.findLast((kind) => all.some((each) => each.kind === kind)) as Kind,
    rekeyed: all.some(({ rekeyed }) => rekeyed),
  }
}

export function writeTo(tail: Tail, sink: Topic<unknown> | SqlTable): void {
  if (!isSqlTable(sink)) {
    checkOptions('to()', topicOption, sink)
    append(tail, { role: 'sink', kind: 'to', topic: sink, internal: false })
  } else if (sink.version || (tail.kind === 'grouped' && !tail.rekeyed)) {
    append(tail, { role: 'table', kind: 'to', name: tail.graph.nameFor(sink.fullName), table: sink })
  } else {
    throw new TopologyError(
      'TABLE_UNORDERED',
      `Table "${sink.fullName}" has no "version", so an old row could overwrite a new one. Give it one, or use ` +
        'groupBy on the first column of its key.',
    )
  }
}

/** An operator that takes one part of the record from the callback. */
function replacing(kind: string, part: 'key' | 'headers', given: unknown): Operator {
  const partOf = checkCallback(kind, given)
  return map((value, key, record) => ({ key, value, [part]: synchronous(partOf(value, key, record)) ?? null }))
}

const routes = z.object({ topics: z.array(topicOption).min(1) })

export function statelessSteps(tail: Tail, wrap: Wrap): object {
  const then = (kind: string, operator: Operator, traits = {}): Tail =>
    append(tail, { role: 'operator', kind, operator, ...traits })
  const rekeyed = (next: Tail): object => wrap.stream({ ...next, kind: 'plain', rekeyed: true })
  const fansOut = { fansOut: true }
  return {
    filter(keep: unknown, reason = 'filtered') {
      checkOptions('filter()', z.object({ reason: identifier }), { reason })
      return wrap.stream(then('filter', filter(checkCallback('filter', keep), reason)))
    },
    mapValues: (make: unknown) => wrap.stream(then('mapValues', mapValues(checkCallback('mapValues', make)))),
    flatMapValues: (make: unknown) =>
      wrap.stream(then('flatMapValues', flatMap(checkCallback('flatMapValues', make), withValue), fansOut)),
    setHeaders: (make: unknown) => wrap.stream(then('setHeaders', replacing('setHeaders', 'headers', make))),
    map: (make: unknown) => rekeyed(then('map', map(checkCallback('map', make)))),
    flatMap: (make: unknown) => rekeyed(then('flatMap', flatMap(checkCallback('flatMap', make), withChanges), fansOut)),
    selectKey: (make: unknown) => rekeyed(then('selectKey', replacing('selectKey', 'key', make))),
    peek: (look: unknown) => wrap.stream(then('peek', peek(checkCallback('peek', look)), { mayEnd: true })),

    split(branches: unknown) {
      const tests = checkOptions('split()', z.record(identifier, callback), branches) as Record<
        string,
        OfRecord<boolean>
      >
      const { step } = then('split', split(tests))
      return Object.fromEntries(Object.keys(tests).map((name) => [name, wrap.stream(follow(tail, step, name))]))
    },

    merge(other: object) {
      const theirs = streamTails.get(other)
      if (!theirs) throw new TopologyError('NOT_A_STREAM', 'merge() takes one other stream.')
      return wrap.stream(merged(tail, theirs))
    },

    groupBy(name: string, key: unknown, options: object = {}) {
      checkName('groupBy', name)
      return wrap.stream(cross(tail, name, checkOptions(`Step "${name}"`, crossingOptions, { ...options, key })))
    },

    repartition(name: string, options: object) {
      checkName('repartition', name)
      return wrap.stream(
        cross(tail, name, checkOptions(`Step "${name}"`, crossingOptions.extend({ hot: hotKeyOptions }), options)),
      )
    },

    to: (sink: Topic<unknown> | SqlTable) => writeTo(tail, sink),

    route(topics: readonly Topic<unknown>[], choose: unknown) {
      checkOptions('route()', routes, { topics })
      const byName = new Map(topics.map((topic) => [topic.name, topic]))
      const { step } = then('route', route([...byName.keys()], checkCallback('route', choose)))
      for (const [name, topic] of byName) writeTo(follow(tail, step, name), topic)
    },
  }
}
