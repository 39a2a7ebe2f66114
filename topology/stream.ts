import { z } from 'zod'
import { TopologyError } from '../core/errors.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { isSqlTable, type SqlTable } from '../core/sql-table.ts'
import { storedValueSerde } from '../core/stored-value.ts'
import { type Sink, type Topic, topic } from '../core/topic.ts'
import { aggregate } from '../processors/aggregate.ts'
import { batch } from '../processors/batch/batch.ts'
import type { BatchOptions } from '../processors/batch/batch-options.ts'
import type { Amendment, Batch } from '../processors/batch/batch-state.ts'
import { checkProcessor, topicOption } from '../processors/check-processor.ts'
import { type DeduplicateOptions, deduplicate } from '../processors/deduplicate.ts'
import { filter } from '../processors/filter.ts'
import { flatMapValues } from '../processors/flat-map-values.ts'
import { inOrder } from '../processors/in-order/in-order.ts'
import type { InOrderOptions } from '../processors/in-order/in-order-options.ts'
import { mapValues } from '../processors/map-values.ts'
import { merge } from '../processors/merge.ts'
import type { OfRecord, Operator } from '../processors/operator.ts'
import { peek } from '../processors/peek.ts'
import type { AnyProcessor, NoOutlets, Processor } from '../processors/processor.ts'
import { rekey } from '../processors/rekey.ts'
import { split } from '../processors/split.ts'
import type { Store } from '../state/stores.ts'
import type { Tail } from './graph.ts'
import { MAIN_OUTLET, type Step } from './step.ts'

type Kind = 'plain' | 'grouped'
type Of<G extends Kind, V> = G extends 'grouped' ? GroupedStream<V> : Stream<V>
type Key<G extends Kind> = G extends 'grouped' ? string : string | null
type Guard<V, N extends V> = (value: V, key: never) => value is N
type Narrow<V, Test> = Test extends Guard<V, infer N> ? N : V
type NotPromise<T> = T extends PromiseLike<unknown> ? never : T

/** Attaches steps to each of a processor's outlets. */
export type OutletHandlers<Outlets> = { readonly [O in keyof Outlets]?: (stream: GroupedStream<Outlets[O]>) => void }

export interface BatchStepOptions<V> extends BatchOptions<V> {
  /** What becomes of a change to an item that was already sent. Without this, it is dead-lettered. */
  readonly amendments?: 'drop' | ((stream: GroupedStream<Amendment<V>>) => void)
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
const tailOf = (stream: object): Tail => tails.get(stream) as Tail

function follow({ graph }: Tail, step: Step, outlet = MAIN_OUTLET): Tail {
  return { graph, step, outlet }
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
  merge<N>(other: Stream<N>): Stream<V | N>
  merge(other: Steps<unknown, Kind>): unknown {
    if (!tails.has(other)) throw new TopologyError('NOT_A_STREAM', 'merge() takes one other stream.')
    const tail = tailOf(this)
    const step = tail.graph.add({ role: 'operator', kind: 'merge', operator: merge }, [tail, tailOf(other)])
    return other.kind === 'grouped' ? this.#like(follow(tail, step)) : new Stream(follow(tail, step))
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
    const shape = z.strictObject({ key: callback, partitions: z.int().min(1).max(10_000).optional() })
    const { partitions } = checkOptions(`Step "${name}"`, shape, { ...options, key })
    const tail = tailOf(this)
    const { graph } = tail
    const operator = rekey(key as OfRecord<string | number>)
    const keyed = graph.add({ role: 'operator', kind: 'groupBy', name: `${name}#key`, operator }, [tail])
    const internal = { topic: topic(name, { value: storedValueSerde }), internal: true, kind: 'groupBy' }
    graph.add({ role: 'sink', name: `${name}#write`, ...internal }, [follow(tail, keyed)])
    const unchecked = { maxBytes: Number.POSITIVE_INFINITY, requireStart: false }
    return new GroupedStream(
      follow(tail, graph.add({ role: 'source', name, partitions, ...internal, ...unchecked }, [])),
    )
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
    return (this.kind === 'grouped' ? new GroupedStream(tail) : new Stream(tail)) as Of<G, N>
  }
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
    return this.#attach('batch', name, processor, { amendments })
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
    return Object.freeze({ toStream: () => updates })
  }

  process<Out, P extends string, Outlets = NoOutlets>(
    name: string,
    processor: Processor<V, Out, P, Outlets>,
    outlets: OutletHandlers<Outlets> = {},
  ): GroupedStream<Out> {
    return this.#attach('process', name, processor, outlets)
  }

  #attach<Out>(kind: string, name: string, given: object, handlers: object): GroupedStream<Out> {
    checkOptions(`${kind}()`, z.object({ name: identifier }), { name })
    checkProcessor(name, given)
    const processor = given as AnyProcessor
    const known = Object.fromEntries((processor.outlets ?? []).map((outlet) => [outlet, callback.optional()]))
    checkOptions(`The outlets of step "${name}"`, z.strictObject(known), handlers)
    const tail = tailOf(this)
    const step = tail.graph.add({ role: 'processor', kind, name, processor }, [tail])
    for (const [outlet, attach] of Object.entries(handlers)) attach?.(new GroupedStream(follow(tail, step, outlet)))
    return new GroupedStream(follow(tail, step))
  }
}
