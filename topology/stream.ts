import { z } from 'zod'
import { TopologyError } from '../core/errors.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { type HotKeyOptions, hotKeyOptions } from '../core/spreader.ts'
import { isSqlTable, type SqlTable } from '../core/sql-table.ts'
import type { Sink, Topic } from '../core/topic.ts'
import { aggregate } from '../processors/aggregate.ts'
import { type AfterOptions, after } from '../processors/async/after.ts'
import { type Call, type MapAsync, type MapAsyncOptions, mapAsync } from '../processors/async/map-async.ts'
import { batch } from '../processors/batch/batch.ts'
import type { BatchOptions } from '../processors/batch/batch-options.ts'
import type { Amendment, Batch } from '../processors/batch/batch-state.ts'
import { checkProcessor, topicOption } from '../processors/check-processor.ts'
import { type DeduplicateOptions, deduplicate } from '../processors/deduplicate.ts'
import { filter } from '../processors/filter.ts'
import { flatMapValues } from '../processors/flat-map-values.ts'
import { inOrder } from '../processors/in-order/in-order.ts'
import type { InOrderOptions } from '../processors/in-order/in-order-options.ts'
import { leftJoin } from '../processors/left-join.ts'
import { mapValues } from '../processors/map-values.ts'
import { merge } from '../processors/merge.ts'
import type { OfRecord, Operator } from '../processors/operator.ts'
import { peek } from '../processors/peek.ts'
import type { AnyProcessor, NoOutlets, Processor } from '../processors/processor.ts'
import { split } from '../processors/split.ts'
import { queueStore, type Store } from '../state/stores.ts'
import { cross, crossingOptions } from './crossing.ts'
import { follow, type Tail } from './graph.ts'

/** From the most that is known of a record's place to the least. */
const KINDS = ['grouped', 'plain', 'spread'] as const
type Kind = (typeof KINDS)[number]
type Of<G extends Kind, V> = G extends 'grouped' ? GroupedStream<V> : G extends 'spread' ? SpreadStream<V> : Stream<V>
type Key<G extends Kind> = G extends 'plain' ? string | null : string
type Guard<V, N extends V> = (value: V, key: never) => value is N
type Narrow<V, Test> = Test extends Guard<V, infer N> ? N : V
type NotPromise<T> = T extends PromiseLike<unknown> ? never : T

/** Attaches steps to each of a processor's outlets. */
export type OutletHandlers<Outlets> = { readonly [O in keyof Outlets]?: (stream: GroupedStream<Outlets[O]>) => void }

export interface BatchStepOptions<V> extends BatchOptions<V> {
  /** What becomes of a change to an item that was already sent. Without this, it is dead-lettered. */
  readonly amendments?: 'drop' | ((stream: GroupedStream<Amendment<V>>) => void)
}

export interface RepartitionOptions<V, K = string | null> {
  readonly key: (value: V, key: K) => string | number
  readonly hot: HotKeyOptions<V>
  readonly partitions?: number
}

/** The latest value of each key. */
export interface Table<V> {
  /** Every update, in order. A deletion gives none. */
  toStream(): GroupedStream<V>
}

const aggregation = z.object({
  store: z.object({ kind: z.literal('value', 'must come from store()') }, 'must come from store()'),
  initial: callback,
  add: callback,
})

const tails = new WeakMap<object, Tail>()
const tableStores = new WeakMap<object, Store<unknown>>()
const tailOf = (stream: object): Tail => tails.get(stream) as Tail

/** The tail of a stream or table that must belong to the same topology as `tail`. */
function tailBeside(tail: Tail, kind: string, other: object, wanted: string): Tail {
  if (tails.get(other)?.graph === tail.graph) return tailOf(other)
  throw new TopologyError('NOT_A_STREAM', `${kind}() takes ${wanted} of the same topology.`)
}

function checked<Result>(kind: string, given: (...values: never[]) => Result): OfRecord<Result> {
  return checkOptions(`${kind}()`, callback, given) as OfRecord<Result>
}

/** The steps that every stream has. Each returns a new handle; using one handle twice sends its records both ways. */
abstract class Steps<V, G extends Kind> {
  abstract readonly kind: G

  constructor(tail: Tail) {
    tails.set(this, tail)
  }

  /** What is not kept is counted as dropped for `reason`, `filtered` by default. */
  filter<N extends V>(keep: (value: V, key: Key<G>) => value is N, reason?: string): Of<G, N>
  filter(keep: (value: V, key: Key<G>) => boolean, reason?: string): Of<G, V>
  filter(keep: (value: V, key: Key<G>) => boolean, reason = 'filtered'): Of<G, V> {
    checkOptions('filter()', z.object({ reason: identifier }), { reason })
    return this.#then('filter', filter(checked('filter', keep), reason))
  }

  mapValues<N>(map: (value: V, key: Key<G>) => N & NotPromise<N>): Of<G, N> {
    return this.#then('mapValues', mapValues(checked('mapValues', map)))
  }

  flatMapValues<N>(map: (value: V, key: Key<G>) => Iterable<N> & object): Of<G, N> {
    return this.#then('flatMapValues', flatMapValues(checked('flatMapValues', map)), true)
  }

  /** May see a record again after a failure. */
  peek(look: (value: V, key: Key<G>) => void): Of<G, V> {
    return this.#then('peek', peek(checked('peek', look)))
  }

  /** A record takes the first branch that it matches. If there is none, it is dropped as `unmatched`. */
  split<B extends Record<string, (value: V, key: Key<G>) => boolean>>(
    branches: B,
  ): { [Name in keyof B]: Of<G, Narrow<V, B[Name]>> } {
    const tests = checkOptions('split()', z.record(identifier, callback), branches) as Record<string, OfRecord<boolean>>
    const tail = tailOf(this)
    const step = tail.graph.add({ role: 'operator', kind: 'split', operator: split(tests) }, [tail])
    return Object.fromEntries(Object.keys(tests).map((name) => [name, this.#like(follow(tail, step, name))])) as never
  }

  /** Records of different topics are taken in order of timestamp. The result is grouped only if both sides are. */
  merge<N>(other: GroupedStream<N>): Of<G, V | N>
  merge<N>(other: Stream<N>): G extends 'spread' ? SpreadStream<V | N> : Stream<V | N>
  merge<N>(other: SpreadStream<N>): SpreadStream<V | N>
  merge(other: Steps<unknown, Kind>): unknown {
    if (!(other instanceof Steps)) throw new TopologyError('NOT_A_STREAM', 'merge() takes one other stream.')
    const tail = tailOf(this)
    const step = tail.graph.add({ role: 'operator', kind: 'merge', operator: merge }, [tail, tailOf(other)])
    const loosest = KINDS.findLast((kind) => kind === this.kind || kind === other.kind)
    return streamOf(loosest as Kind, follow(tail, step))
  }

  /**
   * Gives each record a new key and moves it to that key's task, through an internal topic. Order is kept only between
   * records of one input partition. The topic has as many partitions as the input unless `partitions` says otherwise.
   */
  groupBy(
    name: string,
    key: (value: V, key: Key<G>) => string | number,
    options: { readonly partitions?: number } = {},
  ): GroupedStream<V> {
    checkOptions('groupBy()', z.object({ name: identifier }), { name })
    const checked = checkOptions(`Step "${name}"`, crossingOptions, { ...options, key })
    return new GroupedStream(cross(tailOf(this), 'groupBy', name, checked))
  }

  /**
   * As `groupBy`, but a hot key is spread over all partitions until it cools. Its records then keep no order, so keyed
   * state cannot follow; a table with a `version` can.
   */
  repartition(name: string, options: RepartitionOptions<V, Key<G>>): SpreadStream<V> {
    checkOptions('repartition()', z.object({ name: identifier }), { name })
    const checked = checkOptions(`Step "${name}"`, crossingOptions.extend({ hot: hotKeyOptions }), options)
    return new SpreadStream(cross(tailOf(this), 'repartition', name, checked))
  }

  /**
   * Makes each record durable, calls `call` for it at least once, and passes its result on once. On a grouped stream, a
   * key has one call at a time, in order; otherwise records go on in any order.
   */
  mapAsync<N>(name: string, call: (value: V, call: Call) => Promise<N>, options: MapAsyncOptions): Of<G, N> {
    checkOptions('mapAsync()', z.object({ name: identifier }), { name })
    const work = mapAsync(name, call as MapAsync['call'], options, this.kind === 'grouped')
    const tail = tailOf(this)
    const store = queueStore(name, false)
    return this.#like(follow(tail, tail.graph.add({ role: 'queue', kind: 'mapAsync', name, store, ...work }, [tail])))
  }

  /**
   * Holds each record until `leader`, another branch of the same input, has finished all that came before the record in
   * its partition, and the gap after it. Records keep their order.
   */
  after(name: string, leader: { readonly kind: Kind } | Table<unknown>, options: AfterOptions): Of<G, V> {
    checkOptions('after()', z.object({ name: identifier }), { name })
    const tail = tailOf(this)
    const work = after(name, tailBeside(tail, 'after', leader, 'a stream or table').step.name, options)
    const store = queueStore(name, true)
    return this.#like(follow(tail, tail.graph.add({ role: 'queue', kind: 'after', name, store, ...work }, [tail])))
  }

  to(sink: Sink<V> | SqlTable<V>): void {
    const tail = tailOf(this)
    if (!isSqlTable(sink)) {
      checkOptions('to()', topicOption, sink)
      tail.graph.add({ role: 'sink', kind: 'to', topic: sink as Topic<unknown>, internal: false }, [tail])
    } else if (sink.version || this.kind === 'grouped') {
      tail.graph.add({ role: 'table', kind: 'to', name: tail.graph.nameFor(sink.fullName), table: sink }, [tail])
    } else {
      throw new TopologyError(
        'TABLE_UNORDERED',
        `Table "${sink.fullName}" has no "version", so an old row could overwrite a new one. Give it one, or group ` +
          'the stream by the first column of its key.',
      )
    }
  }

  #then<N>(kind: string, operator: Operator, fansOut = false): Of<G, N> {
    const tail = tailOf(this)
    return this.#like(follow(tail, tail.graph.add({ role: 'operator', kind, operator, fansOut }, [tail])))
  }

  #like<N>(tail: Tail): Of<G, N> {
    return streamOf(this.kind, tail) as Of<G, N>
  }
}

function streamOf(kind: Kind, tail: Tail): unknown {
  return new { grouped: GroupedStream, plain: Stream, spread: SpreadStream }[kind](tail)
}

/** Records whose key may be on several tasks at once. */
export class SpreadStream<V> extends Steps<V, 'spread'> {
  readonly kind = 'spread'
}

/** Records whose key may be anything, or null. */
export class Stream<V> extends Steps<V, 'plain'> {
  readonly kind = 'plain'

  /**
   * Groups by the key that the producer gave, with no internal topic. A record is dead-lettered if its key is null,
   * belongs in another partition, or differs from what `key` finds in the value.
   */
  groupByKey(options: { readonly key?: (value: V) => string | number } = {}): GroupedStream<V> {
    const { key } = checkOptions('groupByKey()', z.strictObject({ key: callback.optional() }), options)
    const tail = tailOf(this)
    const keyOf = key as OfRecord<string | number> | undefined
    return new GroupedStream(follow(tail, tail.graph.add({ role: 'key-check', kind: 'groupByKey', keyOf }, [tail])))
  }
}

/** Records that have reached their key's task, so steps can keep state for the key. */
export class GroupedStream<V> extends Steps<V, 'grouped'> {
  readonly kind = 'grouped'

  /** Gathers each key's records, and passes them on as one value when a limit is reached. */
  batch(name: string, options: BatchStepOptions<V>): GroupedStream<Batch<V>> {
    const processor = batch(name, options)
    const amendments = options.amendments === 'drop' ? undefined : options.amendments
    return this.#attach('batch', name, processor, { amendments }, options as BatchOptions<unknown>)
  }

  /** Passes on the first record of each id within its key, and drops the others as `duplicate`. */
  deduplicate(name: string, options: DeduplicateOptions<V> = {}): GroupedStream<V> {
    return this.#attach('deduplicate', name, deduplicate(name, options), {})
  }

  /** Passes on each key's records only in rising order of version. */
  inOrder(name: string, options: InOrderOptions<V>): GroupedStream<V> {
    return this.#attach('inOrder', name, inOrder(name, options), {})
  }

  /** Folds each key's records into its value in `store`, which names the step. Returning null deletes the value. */
  aggregate<A>(
    store: Store<A>,
    initial: (key: string) => NoInfer<A>,
    add: (total: NoInfer<A>, value: V, key: string) => NoInfer<A> | null,
  ): Table<A> {
    checkOptions('aggregate()', aggregation, { store, initial, add })
    const isRead = (): boolean => tailOf(updates).step.next.length > 0
    const updates: GroupedStream<A> = this.#attach(
      'aggregate',
      store.name,
      aggregate({ store, initial, add, isRead }),
      {},
    )
    const table = Object.freeze({ toStream: () => updates })
    tails.set(table, tailOf(updates))
    tableStores.set(table, store)
    return table
  }

  /** Joins each record with its key's value in `table` as it is now. Use `after` to let the table catch up first. */
  leftJoin<R, N>(
    table: Table<R>,
    join: (value: V, found: R | undefined, key: string) => N & NotPromise<N>,
  ): GroupedStream<N> {
    const tail = tailOf(this)
    const store = tableStores.get(table) as Store<R> | undefined
    tailBeside(tail, 'leftJoin', store ? table : {}, 'a table, from aggregate(),')
    checked('leftJoin', join)
    const processor = leftJoin(store as Store<R>, join) as AnyProcessor
    return new GroupedStream(follow(tail, tail.graph.add({ role: 'processor', kind: 'leftJoin', processor }, [tail])))
  }

  process<Out, P extends string, Outlets = NoOutlets>(
    name: string,
    processor: Processor<V, Out, P, Outlets>,
    outlets: OutletHandlers<Outlets> = {},
  ): GroupedStream<Out> {
    return this.#attach('process', name, processor, outlets)
  }

  #attach<Out>(
    kind: string,
    name: string,
    given: object,
    handlers: object,
    batchOptions?: BatchOptions<unknown>,
  ): GroupedStream<Out> {
    checkOptions(`${kind}()`, z.object({ name: identifier }), { name })
    checkProcessor(name, given)
    const processor = given as AnyProcessor
    const known = Object.fromEntries((processor.outlets ?? []).map((outlet) => [outlet, callback.optional()]))
    checkOptions(`The outlets of step "${name}"`, z.strictObject(known), handlers)
    const tail = tailOf(this)
    const step = tail.graph.add({ role: 'processor', kind, name, processor, batchOptions }, [tail])
    for (const [outlet, attach] of Object.entries(handlers)) attach?.(new GroupedStream(follow(tail, step, outlet)))
    return new GroupedStream(follow(tail, step))
  }
}
