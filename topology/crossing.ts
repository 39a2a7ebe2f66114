import { z } from 'zod'
import { callback } from '../core/options.ts'
import type { Spreading } from '../core/spreader.ts'
import { storedValueSerde } from '../core/stored-value.ts'
import { topic } from '../core/topic.ts'
import type { OfRecord } from '../processors/operator.ts'
import { rekey } from '../processors/rekey.ts'
import { follow, type Tail } from './graph.ts'

export const crossingOptions = z.strictObject({ key: callback, partitions: z.int().min(1).max(10_000).optional() })

/** Adds the steps that give records a new key and take them through an internal topic. */
export function cross(
  tail: Tail,
  kind: 'groupBy' | 'repartition',
  name: string,
  { key, partitions, hot }: z.output<typeof crossingOptions> & { readonly hot?: Spreading },
): Tail {
  const { graph } = tail
  const operator = rekey(key as OfRecord<string | number>)
  const keyed = graph.add({ role: 'operator', kind, name: `${name}#key`, operator }, [tail])
  const internal = { topic: topic(name, { value: storedValueSerde }), internal: true, kind }
  graph.add({ role: 'sink', name: `${name}#write`, hot, ...internal }, [follow(tail, keyed)])
  const unchecked = { maxBytes: Number.POSITIVE_INFINITY, requireStart: false }
  return follow(tail, graph.add({ role: 'source', name, partitions, ...internal, ...unchecked }, []))
}
