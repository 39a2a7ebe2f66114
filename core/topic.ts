import { z } from 'zod'
import { checkOptions } from './options.ts'
import { PARTITIONERS, type Partitioner } from './partitioner.ts'
import { type Serde, string } from './serde.ts'

const COMPRESSIONS = ['zstd', 'gzip', 'none'] as const
export type Compression = (typeof COMPRESSIONS)[number]

export interface TopicOptions<V> {
  /** Keys are strings; a key serde maps another wire form to one. UTF-8 by default. */
  readonly key?: Serde<string>
  readonly value: Serde<V>
  /**
   * How keys are placed. Writing defaults to `java`. `groupByKey` by default learns it from the first records, and
   * holds every later record to it.
   */
  readonly partitioner?: Partitioner
  /** Of what Millrace writes. `zstd` by default. */
  readonly compression?: Compression
  /** A record with no value is read as null, and null is written as such a record. Otherwise reading one fails. */
  readonly tombstones?: boolean
}

export interface Topic<V> {
  readonly name: string
  readonly key: Serde<string>
  readonly value: Serde<V>
  readonly partitioner: Partitioner | undefined
  readonly compression: Compression
  readonly tombstones: boolean
}

/** A topic that accepts values of type `V`. */
export interface Sink<V> extends Omit<Topic<V>, 'value'> {
  readonly value: Pick<Serde<V>, 'prepareEncode'> & { readonly encode: (value: V) => ReturnType<Serde<V>['encode']> }
}

const serde = z.custom<Serde<unknown>>(
  (value) => typeof Object(value).encode === 'function' && typeof Object(value).decode === 'function',
  'must be a serde, such as json() or string()',
)

export const topicName = z
  .string()
  .regex(/^(?!\.\.?$)[\w.-]{1,249}$/, 'must be 1 to 249 letters, digits, ".", "_" or "-", but not "." or ".."')

const topicOptions = z.strictObject({
  name: topicName,
  key: serde.optional(),
  value: serde,
  partitioner: z.enum(PARTITIONERS).optional(),
  compression: z.enum(COMPRESSIONS).optional(),
  tombstones: z.boolean().optional(),
})

export function topic<V>(name: string, options: TopicOptions<V> & { readonly tombstones?: false }): Topic<V>
export function topic<V>(name: string, options: TopicOptions<V>): Topic<V | null>
export function topic<V>(name: string, options: TopicOptions<V>): Topic<V> {
  checkOptions('topic()', topicOptions, { ...options, name })
  const { key = string(), value, partitioner, compression = 'zstd', tombstones = false } = options
  return Object.freeze({
    name,
    key: key.forTopic?.(name, 'key') ?? key,
    value: value.forTopic?.(name, 'value') ?? value,
    partitioner,
    compression,
    tombstones,
  })
}
