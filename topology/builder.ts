import { z } from 'zod'
import { MAX_VALUE_BYTES } from '../core/limits.ts'
import { callback, checkOptions } from '../core/options.ts'
import type { Topic } from '../core/topic.ts'
import { MIB, type Size, sizeOption } from '../core/units.ts'
import { topicOption } from '../processors/check-processor.ts'
import type { OfRecord } from '../processors/operator.ts'
import type { StreamRecord } from '../processors/processor.ts'
import { latest } from '../processors/table/materialize.ts'
import type { Store } from '../state/stores.ts'
import { groupByKey } from './crossing.ts'
import type { Graph, Tail } from './graph.ts'
import type { GlobalTable, Stream, Table } from './handles.ts'
import { makeHandle } from './make-handles.ts'
import { merged } from './stateless-steps.ts'
import { ERROR_POLICIES, type ErrorPolicy, MAIN_OUTLET, PRIORITIES, type Priority } from './step.ts'
import { checkStore, storedTable, type TableNode } from './table-node.ts'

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
   * `hold-key` if the records reach a table, or a SQL table with no version, and otherwise `dead-letter`. A refused row holds no key.
   */
  readonly onError?: ErrorPolicy
  /** Lower priorities get the capacity that higher ones leave, and can be shed. `normal` by default. */
  readonly priority?: Priority
  /** The record's event time, in place of Kafka's, which a tombstone keeps. One that is over an hour ahead is dead-lettered. */
  readonly timestamp?: (
    value: NonNullable<V>,
    key: string | null,
    record: StreamRecord<V, string | null>,
  ) => number | Date
}

export type TableOptions<V> = Omit<SourceOptions<V>, 'requireStart'>

export interface Builder {
  /** Several topics are merged. */
  stream<V>(topics: Topic<V> | readonly Topic<V>[], options?: SourceOptions<NoInfer<V>>): Stream<V>
  /** Keeps each key's last value in `store`. A tombstone deletes it. The topic is read from its start. */
  table<V>(topic: Topic<V>, store: Store<NonNullable<V>>, options?: TableOptions<NoInfer<V>>): Table<NonNullable<V>>
  /** As `table`, for joins by any key, from any stage. Those wait at their start until it has caught up. */
  globalTable<V>(
    topic: Topic<V>,
    store: Store<NonNullable<V>>,
    options?: TableOptions<NoInfer<V>>,
  ): GlobalTable<NonNullable<V>>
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

const tableOptions = sourceOptions.extend({
  requireStart: z.literal(false, 'does not apply to a table').default(false),
})

function source(graph: Graph, method: keyof Builder, topic: Topic<unknown>, options: object = {}): Tail {
  const { name } = checkOptions(`${method}()`, topicOption, topic)
  const table = method !== 'stream'
  const checked = checkOptions(`Step "${name}"`, table ? tableOptions : sourceOptions, options)
  const timestamp = checked.timestamp as OfRecord<unknown> | undefined
  const step = graph.add(
    { role: 'source', kind: 'stream', name, topic, internal: false, ...checked, timestamp, table },
    [],
  )
  return { graph, step, outlet: MAIN_OUTLET, kind: 'plain', rekeyed: false }
}

export function builderOf(graph: Graph): Builder {
  function table(kind: keyof Builder, topic: Topic<unknown>, given: unknown, options?: object): TableNode {
    const store = checkStore(kind, given)
    const tail = groupByKey(source(graph, kind, topic, options))
    // Topics and steps share their names, and a table's store is often named for its topic.
    return storedTable(
      kind,
      store,
      (demand) => latest(store, demand),
      tail,
      [],
      store.name === topic.name ? `${store.name}#table` : store.name,
    )
  }

  return {
    stream(given, options) {
      const topics = checkOptions('stream()', z.array(z.any()).min(1, 'must have a topic'), [given].flat())
      const [first, ...others] = topics.map((topic) => source(graph, 'stream', topic, options))
      return makeHandle.stream(others.length > 0 ? merged(first, ...others) : first) as never
    },
    table: (topic, store, options) => makeHandle.table(table('table', topic, store, options)) as never,
    globalTable(topic, store, options) {
      table('globalTable', topic, store, options)
      return Object.freeze({ kind: 'global', store })
    },
  }
}
