import { z } from 'zod'
import { TopologyError } from '../core/errors.ts'
import { MAX_VALUE_BYTES } from '../core/limits.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { type Topic, topicName } from '../core/topic.ts'
import { MIB, type Size, sizeOption } from '../core/units.ts'
import { topicOption } from '../processors/check-processor.ts'
import { DESCRIBE_FORMATS, type DescribeFormat, describe } from './describe.ts'
import { Graph } from './graph.ts'
import { type Stage, splitIntoStages } from './stage.ts'
import { ERROR_POLICIES, type ErrorPolicy, MAIN_OUTLET, PRIORITIES, type Priority } from './step.ts'
import { Stream } from './stream.ts'
import { validate } from './validate.ts'

export interface SourceOptions<V = never> {
  /** A record whose key, value and headers are larger is dead-lettered unread. `1MiB` by default, `4MiB` at most. */
  readonly maxBytes?: Size
  /**
   * For a job that must not act on old records by accident: if the topic holds any at the app's first start, the
   * app's `start` option must say where to begin.
   */
  readonly requireStart?: boolean
  /**
   * What follows a dead letter, here and after any `groupBy`. With `dead-letter` the other records go on. With `hold-key`,
   * its key's later records wait until it is redriven or discarded; with `stop`, all of its task's do. The default is
   * `hold-key` if the records reach a table with no version, and otherwise `dead-letter`. A refused row holds no key.
   */
  readonly onError?: ErrorPolicy
  /** Lower priorities get the capacity that higher ones leave, and can be shed. `normal` by default. */
  readonly priority?: Priority
  /** The record's event time, in place of Kafka's timestamp. One that is over an hour ahead is dead-lettered. */
  readonly timestamp?: (value: V) => number | Date
}

export interface Builder {
  stream<V>(topic: Topic<V>, options?: SourceOptions<NoInfer<V>>): Stream<V>
}

export interface TopologyOptions {
  /** Dead letters are always kept in MySQL. This topic gets a copy of each, with the cause in headers. */
  readonly deadLetterTopic?: string
}

export interface Topology {
  readonly name: string
  readonly stages: readonly Stage[]
  readonly deadLetterTopic: string | undefined
  describe(format?: DescribeFormat): string
}

const sourceOptions = z.strictObject({
  maxBytes: sizeOption('1KiB')
    .refine((bytes) => bytes <= MAX_VALUE_BYTES, `must be at most ${MAX_VALUE_BYTES / MIB}MiB`)
    .prefault('1MiB'),
  requireStart: z.boolean().default(false),
  onError: z.enum(ERROR_POLICIES).optional(),
  priority: z.enum(PRIORITIES).default('normal'),
  timestamp: callback.optional(),
})

const topologyOptions = z.strictObject({ name: identifier, define: callback, deadLetterTopic: topicName.optional() })

/** Runs `define` once, then checks and freezes what it built. The name identifies the app's group and state. */
export function topology(name: string, define: (builder: Builder) => void, options: TopologyOptions = {}): Topology {
  const { deadLetterTopic } = checkOptions('topology()', topologyOptions, { ...options, name, define })
  const graph = new Graph()
  const result: unknown = define({ stream: (topic, given = {}) => source(graph, topic, given) })
  if (result instanceof Promise) {
    result.catch(() => {})
    throw new TopologyError('ASYNC_TOPOLOGY', `The function that defines topology "${name}" must not be async.`)
  }
  const stages = splitIntoStages(graph.freeze())
  validate(name, stages, deadLetterTopic)
  const parts = { name, stages, deadLetterTopic }
  return Object.freeze({
    ...parts,
    describe: (format = 'text') => describe(parts, checkOptions('describe()', z.enum(DESCRIBE_FORMATS), format)),
  })
}

function source<V>(graph: Graph, topic: Topic<V>, options: SourceOptions<V>): Stream<V> {
  const { name } = checkOptions('stream()', topicOption, topic)
  const checked = checkOptions(`Step "${name}"`, sourceOptions, options)
  const { timestamp } = options
  const step = graph.add({ role: 'source', kind: 'stream', name, topic, internal: false, ...checked, timestamp }, [])
  return new Stream({ graph, step, outlet: MAIN_OUTLET })
}

export function isTopology(value: unknown): value is Topology {
  const { name, stages, describe } = Object(value)
  return typeof name === 'string' && Array.isArray(stages) && typeof describe === 'function'
}
