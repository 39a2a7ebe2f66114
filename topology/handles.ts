import type { Headers } from '../core/headers.ts'
import type { SqlTable } from '../core/sql-table.ts'
import type { Sink } from '../core/topic.ts'
import type { AfterOptions } from '../processors/async/after.ts'
import type { Call, MapAsyncOptions } from '../processors/async/map-async.ts'
import type { BatchOptions } from '../processors/batch/batch-options.ts'
import type { Amendment, Batch } from '../processors/batch/batch-state.ts'
import type { DeduplicateOptions } from '../processors/deduplicate.ts'
import type { InOrderOptions } from '../processors/in-order/in-order-options.ts'
import type { JoinWindow } from '../processors/join/stream-join.ts'
import type { NewRecord } from '../processors/map.ts'
import type { NoOutlets, Processor } from '../processors/processor.ts'
import type { SuppressOptions } from '../processors/table/suppress.ts'
import type { Windowed } from '../processors/window/window-rows.ts'
import type { Closing } from '../processors/window/window-totals.ts'
import type { Windows } from '../processors/window/windows.ts'
import type { Store, WindowStore } from '../state/stores.ts'
import type { Add, FindKey, Id, Join, Key, Narrow, OfValue, Reduce, RepartitionOptions, Sync } from './callbacks.ts'
import type { Kind } from './graph.ts'

// The handles refer to each other, so they share a file. Each step returns a new one; using one twice sends its
// records both ways.

type Of<G extends Kind, V> = G extends 'grouped' ? GroupedStream<V> : G extends 'spread' ? SpreadStream<V> : Stream<V>

/** Attaches steps to each of a processor's outlets. */
export type OutletHandlers<Outlets> = { readonly [O in keyof Outlets]?: (stream: GroupedStream<Outlets[O]>) => void }

export interface BatchStepOptions<V> extends BatchOptions<V> {
  /** What becomes of a change to an item that was already sent. Without this, it is dead-lettered. */
  readonly amendments?: 'drop' | ((stream: GroupedStream<Amendment<V>>) => void)
}

export interface WindowOptions<V> extends Closing {
  /** Gets a record once for each window that had closed. Without this, such a record is only counted. */
  readonly late?: (stream: GroupedStream<Windowed<V>>) => void
}

export interface StreamJoinOptions<L, R> extends JoinWindow {
  /** Gets the records whose window had closed. Without this, they are counted, and joined with what is still kept. */
  readonly late?: (stream: GroupedStream<{ side: 'left'; value: L } | { side: 'right'; value: R }>) => void
}

export interface TableJoinOptions {
  /** Names the internal topic that a change of key needs. By default it is named for the table. */
  readonly name?: string
}

/** The steps that every stream has. */
interface Steps<V, G extends Kind> {
  readonly kind: G
  /** What is not kept is counted as dropped for `reason`, `filtered` by default. */
  filter<N extends V>(keep: (value: V, key: Key<G>) => value is N, reason?: string): Of<G, N>
  filter(keep: OfValue<V, G, boolean>, reason?: string): Of<G, V>
  mapValues<N>(map: OfValue<V, G, Sync<N>>): Of<G, N>
  flatMapValues<N>(map: OfValue<V, G, Iterable<N> & object>): Of<G, N>
  /** Replaces all of a record's headers. */
  setHeaders(headers: OfValue<V, G, Headers>): Of<G, V>
  /** After this and the next two, a step with state gets its records through an internal topic. */
  map<N>(map: OfValue<V, G, NewRecord<N>>): Stream<N>
  flatMap<N>(map: OfValue<V, G, Iterable<NewRecord<N>>>): Stream<N>
  selectKey(key: OfValue<V, G, Id | null>): Stream<V>
  /** May see a record again after a failure. */
  peek(look: OfValue<V, G, void>): Of<G, V>
  /** A record takes the first branch that it matches. If there is none, it is dropped as `unmatched`. */
  split<B extends Record<string, OfValue<V, G, boolean>>>(branches: B): { [Name in keyof B]: Of<G, Narrow<V, B[Name]>> }
  /** Records of different topics are taken in order of timestamp. The result is grouped only if both sides are. */
  merge<N>(other: GroupedStream<N>): Of<G, V | N>
  merge<N>(other: Stream<N>): G extends 'spread' ? SpreadStream<V | N> : Stream<V | N>
  merge<N>(other: SpreadStream<N>): SpreadStream<V | N>
  /**
   * Gives each record a new key and moves it to that key's task, through an internal topic. Order is kept only between
   * records of one input partition. The topic has as many partitions as the input unless `partitions` says otherwise.
   */
  groupBy(name: string, key: OfValue<V, G, Id>, options?: { readonly partitions?: number }): GroupedStream<V>
  /**
   * As `groupBy`, but a hot key is spread over all partitions until it cools. Its records then keep no order, so keyed
   * state cannot follow; a table with a `version` can.
   */
  repartition(name: string, options: RepartitionOptions<V, Key<G>>): SpreadStream<V>
  /**
   * Makes each record durable, calls `call` for it at least once, and passes its result on once. On a grouped stream, a
   * key has one call at a time, in order; otherwise records go on in any order.
   */
  mapAsync<N>(name: string, call: (value: V, call: Call) => Promise<N>, options: MapAsyncOptions): Of<G, N>
  /**
   * Holds each record until `leader`, another branch of the same input, has finished all that came before the record in
   * its partition, and the gap after it. Records keep their order.
   */
  after(name: string, leader: { readonly kind: Kind | 'table' }, options: AfterOptions): Of<G, V>
  /** Joins each record with the value of any key in a global table. One that finds none is dropped as `unmatched`. */
  joinGlobal<R, N>(table: GlobalTable<R>, key: FindKey<V, Key<G>>, join: Join<V, R, N, Key<G>>): Of<G, N>
  leftJoinGlobal<R, N>(
    table: GlobalTable<R>,
    key: FindKey<V, Key<G>>,
    join: Join<V, R | undefined, N, Key<G>>,
  ): Of<G, N>
  to(sink: Sink<V> | SqlTable<V>): void
  /** Writes each record to the one of these topics that `choose` returns, or names. */
  route(topics: readonly Sink<V>[], choose: OfValue<V, G, Sink<V> | string>): void
}

/** The steps that go by a record's own key. On a stream that is not grouped, they begin with `groupByKey`. */
interface KeyedSteps<V, G extends Kind> extends Steps<V, G> {
  /** Keeps each key's last value in `store`, which names the step. Null deletes it. */
  toTable(store: Store<NonNullable<V>>): Table<NonNullable<V>>
  /** Joins each record with its key's value in `table` as it is now. Use `after` to let the table catch up first. */
  join<R, N>(table: Table<R>, join: Join<V, R, N, string>, options?: TableJoinOptions): Of<G, N>
  leftJoin<R, N>(table: Table<R>, join: Join<V, R | undefined, N, Key<G>>, options?: TableJoinOptions): Of<G, N>
  /** Joins each record with each of the other stream's that has its key and lies near it in event time. */
  joinStream<R, N>(
    name: string,
    other: Keyed<R>,
    join: Join<V, NonNullable<R>, N, string>,
    options: StreamJoinOptions<V, R>,
  ): Of<G, N>
  /** A record that finds no partner gives a result alone, once its window has closed. */
  leftJoinStream<R, N>(
    name: string,
    other: Keyed<R>,
    join: Join<V, NonNullable<R> | undefined, N, Key<G>>,
    options: StreamJoinOptions<V, R>,
  ): Of<G, N>
  outerJoinStream<R, N>(
    name: string,
    other: Of<G, R> | GroupedStream<R>,
    join: (left: NonNullable<V> | undefined, right: NonNullable<R> | undefined, key: Key<G>) => Sync<N>,
    options: StreamJoinOptions<V, R>,
  ): Of<G, N>
}

type Keyed<V> = Stream<V> | GroupedStream<V>

/** Records whose key may be on several tasks at once. */
export interface SpreadStream<V> extends Steps<V, 'spread'> {}

/** Records whose key may be anything, or null. */
export interface Stream<V> extends KeyedSteps<V, 'plain'> {
  /**
   * Groups by the record's key. Unless a step has changed that, there is no internal topic, and a record is
   * dead-lettered if its key belongs in another partition, or differs from what `key` finds. So is one with no key.
   */
  groupByKey(options?: { readonly key?: (value: V) => Id }): GroupedStream<V>
}

/** Records that reach their key's task, so steps can keep state for the key. A store names its step. */
export interface GroupedStream<V> extends KeyedSteps<V, 'grouped'> {
  /** Gathers each key's records, and passes them on as one value when a limit is reached. */
  batch(name: string, options: BatchStepOptions<V>): GroupedStream<Batch<V>>
  /** Passes on the first record of each id within its key, and drops the others as `duplicate`. */
  deduplicate(name: string, options?: DeduplicateOptions<V>): GroupedStream<V>
  /** Passes on each key's records only in rising order of version. */
  inOrder(name: string, options: InOrderOptions<V>): GroupedStream<V>
  count(store: Store<number>): Table<number>
  /** A key's first value is its first total. Returning null deletes the total. */
  reduce(store: Store<NonNullable<V>>, add: Reduce<V, null>): Table<NonNullable<V>>
  /** Returning null deletes the total. */
  aggregate<A>(store: Store<A>, initial: (key: string) => NoInfer<A>, add: Add<A, V, null>): Table<A>
  /** Has the next aggregation keep a total for each window of event time. */
  window(windows: Windows<'time'>, options: WindowOptions<V>): WindowedStream<V>
  window(windows: Windows<'session'>, options: WindowOptions<V>): SessionStream<V>
  process<Out, P extends string, Outlets = NoOutlets>(
    name: string,
    processor: Processor<V, Out, P, Outlets>,
    outlets?: OutletHandlers<Outlets>,
  ): GroupedStream<Out>
}

export interface WindowedStream<V> {
  count(store: WindowStore<number>): WindowedTable<number>
  reduce(store: WindowStore<NonNullable<V>>, add: Reduce<V>): WindowedTable<NonNullable<V>>
  aggregate<A>(store: WindowStore<A>, initial: (key: string) => NoInfer<A>, add: Add<A, V>): WindowedTable<A>
}

/** An update whose value is null withdraws a session that a longer one replaces. */
export interface SessionStream<V> {
  count(store: WindowStore<number>): WindowedTable<number, null>
  reduce(store: WindowStore<NonNullable<V>>, add: Reduce<V>): WindowedTable<NonNullable<V>, null>
  /** A total is the initial value, then each session that the record touches through `merge`, then the record. */
  aggregate<A>(
    store: WindowStore<A>,
    initial: (key: string) => NoInfer<A>,
    add: Add<A, V>,
    merge: Add<A, NoInfer<A>>,
  ): WindowedTable<A, null>
}

/** A total for each key and window. Results keep the plain key. */
export interface WindowedTable<A, Withdrawn = never> {
  /** Every update, in order. */
  toStream(): GroupedStream<Windowed<A | Withdrawn>>
  /** Each window once, when it has closed. */
  final(): GroupedStream<Windowed<A>>
  /** Each window's latest update, after a wait. */
  suppress(name: string, options: SuppressOptions): GroupedStream<Windowed<A | Withdrawn>>
}

/** The latest value of each key. A callback that gives null deletes the key. */
export interface Table<V> {
  readonly kind: 'table'
  /** Every update, in order. A deletion gives none, unless `tombstones` has it give null. */
  toStream(options?: { readonly tombstones?: false }): GroupedStream<V>
  toStream(options: { readonly tombstones: true }): GroupedStream<V | null>
  /** Writes every update and deletion. The topic must have `tombstones`. */
  to(topic: Sink<V | null>): void
  /** A value that is not kept deletes its key. */
  filter<N extends V>(keep: (value: V, key: string) => value is N): Table<N>
  filter(keep: (value: V, key: string) => boolean): Table<V>
  mapValues<N>(map: (value: V, key: string) => Sync<N> | null): Table<N>
  /** Passes on only each key's latest update, after a wait. */
  suppress(name: string, options: SuppressOptions): Table<V>
  /** Moves each value to a group, through an internal topic. A value with no key is in none. */
  groupBy(name: string, key: FindKey<V, string>, options?: { readonly partitions?: number }): GroupedTable<V>
  join<R, N>(other: Table<R>, join: Join<V, R, N | null, string>): Table<N>
  leftJoin<R, N>(other: Table<R>, join: Join<V, R | undefined, N | null, string>): Table<N>
  outerJoin<R, N>(
    other: Table<R>,
    join: (left: V | undefined, right: R | undefined, key: string) => Sync<N> | null,
  ): Table<N>
  /** Joins each value with that of the key it names in `other`, however that is partitioned. `store` keeps the results. */
  joinByForeignKey<R, N>(
    store: Store<N>,
    other: Table<R>,
    key: FindKey<V, string>,
    join: Join<V, R, NoInfer<N> | null, string>,
  ): Table<N>
  leftJoinByForeignKey<R, N>(
    store: Store<N>,
    other: Table<R>,
    key: FindKey<V, string>,
    join: Join<V, R | undefined, NoInfer<N> | null, string>,
  ): Table<N>
}

/** When a value changes, the old one is subtracted from its group, and then the new one is added to its own. */
export interface GroupedTable<V> {
  count(store: Store<number>): Table<number>
  reduce(store: Store<V>, add: Reduce<V, null>, subtract: Reduce<V, null>): Table<V>
  aggregate<A>(
    store: Store<A>,
    initial: (key: string) => NoInfer<A>,
    add: Add<A, V, null>,
    subtract: Add<A, V, null>,
  ): Table<A>
}

/** A table that every task can read whole. There is one copy, in MySQL. */
export interface GlobalTable<V> {
  readonly kind: 'global'
  readonly store: Store<V>
}
