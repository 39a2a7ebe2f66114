import { z } from 'zod'
import { callback, checkOptions } from '../core/options.ts'
import type { Spreading } from '../core/spreader.ts'
import { storedValueSerde } from '../core/stored-value.ts'
import { topic } from '../core/topic.ts'
import type { OfRecord } from '../processors/operator.ts'
import { rekey, requireKey } from '../processors/rekey.ts'
import { append, follow, type Tail } from './graph.ts'

const partitionsOption = z.int().min(1).max(10_000).optional()
export const crossingOptions = z.strictObject({ key: callback, partitions: partitionsOption })

interface Crossing {
  readonly partitions?: number
  readonly hot?: Spreading
}

/** Takes records to their keys' tasks, through an internal topic. */
export function move(tail: Tail, name: string, { partitions, hot }: Crossing = {}): Tail {
  const internal = {
    topic: topic(name, { value: storedValueSerde }),
    internal: true,
    kind: hot ? 'repartition' : 'groupBy',
  }
  append(tail, { role: 'sink', name: `${name}#write`, hot, ...internal })
  const unchecked = { maxBytes: Number.POSITIVE_INFINITY, requireStart: false }
  const source = tail.graph.add({ role: 'source', name, partitions, ...internal, ...unchecked }, [])
  return { ...follow(tail, source), kind: hot ? 'spread' : 'grouped', rekeyed: false }
}

/** Gives records a new key, and moves them. */
export function cross(tail: Tail, name: string, { key, ...crossing }: Crossing & { readonly key: unknown }): Tail {
  const operator = rekey(key as OfRecord<string | number>)
  const kind = crossing.hot ? 'repartition' : 'groupBy'
  return move(append(tail, { role: 'operator', kind, name: `${name}#key`, operator }), name, crossing)
}

/** Changed keys are moved only at the next step with state, so that the topic can be named for it. */
export function groupByKey(tail: Tail, options: unknown = {}, passesNull = false): Tail {
  const key = tail.rekeyed ? z.undefined('cannot follow a change of key').optional() : callback.optional()
  const keyOf = checkOptions('groupByKey()', z.strictObject({ key }), options).key as
    | OfRecord<string | number>
    | undefined
  const checked = tail.rekeyed
    ? append(tail, { role: 'operator', kind: 'groupByKey', operator: requireKey })
    : append(tail, { role: 'key-check', kind: 'groupByKey', keyOf, passesNull })
  return { ...checked, kind: 'grouped' }
}

/** The records at their keys' tasks, ready for the named step. */
export function placed(tail: Tail, step: string, passesNull = false): Tail {
  const grouped = tail.kind === 'grouped' ? tail : groupByKey(tail, {}, passesNull)
  return grouped.rekeyed ? move(grouped, `${step}-by-key`) : grouped
}
