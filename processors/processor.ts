import type { Headers } from '../core/headers.ts'
import type { Sink } from '../core/topic.ts'
import type { Duration } from '../core/units.ts'
import type { AnyStore, LedgerStore, MapStore, Store, TaskStore } from '../state/stores.ts'
import type { Metric, RecordedMetric } from './metric.ts'
import type { Cell, Entries, Ledger, Load } from './store-views.ts'

export interface StreamRecord<V, K extends string | null = string> {
  readonly key: K
  readonly value: V
  readonly timestamp: number
  readonly headers: Headers
}

/** A record that a processor has kept in a store, under its key. */
export interface KeptRecord<V> extends Omit<StreamRecord<V>, 'key'> {
  /** `context.attempts` when it came. */
  readonly attempts?: number
}

/** A processor with no outlets but its main one. */
export type NoOutlets = Record<never, never>

/** A context is good only until the callback that was given it returns. */
export interface TaskContext {
  /** Wall-clock milliseconds, on MySQL's clock. */
  readonly now: number
  readonly partition: number
  state<V>(store: TaskStore<V>): Cell<V>
  /** Writes straight to one of the processor's `sinks`, under any key. */
  send<V>(sink: Sink<V>, key: string | null, value: NoInfer<V>): void
  /** A random UUID, which is the same on every run in the test driver and in `replay`. */
  newId(): string
  /** Takes effect when the work is checkpointed. `label` must come from a small fixed set. */
  measure(metric: RecordedMetric, value: number, label?: string): void
}

export interface KeyContext<Out, P extends string = string, Outlets = NoOutlets> extends TaskContext {
  readonly key: string
  /** How often the record at hand has been redriven. */
  readonly attempts: number
  /** Whether the record at hand has been a dead letter, or parked behind one. */
  readonly delayed: boolean
  /** Whether a dead letter holds the key, so that some of its records may be parked. */
  readonly held: boolean
  /** The largest record that every topic after this step accepts. */
  readonly maxOutputBytes: number
  state<V>(store: Store<V> | TaskStore<V>): Cell<V>
  entries<V>(store: MapStore<V>): Entries<V>
  ledger<V>(store: LedgerStore<V>): Ledger<V>
  /** Any key's value in a global table, as of that table's last checkpoint. The key must be named in `load`. */
  lookup<V>(store: Store<V>, key: string | number): V | undefined
  /**
   * Moves the clock of a punctuator on event time up to `timestamp`, but never back, nor past the wall clock. One that
   * is over a minute ahead of that is ignored. One that is over an hour ahead, or negative, throws.
   */
  advance(punctuator: P, timestamp: number): void
  /** That clock, which is -1 at first. All of a task's keys share it, and it is stored. */
  timeOf(punctuator: P): number
  /** Sets this key's deadline for a keyed punctuator, or moves it. It fires once that time has passed. */
  schedule(punctuator: P, when: Duration | { readonly at: number }): void
  cancel(punctuator: P): void
  /** Runs a keyed punctuator as soon as this callback returns, with its loads and these. Its deadline stays. */
  fire(punctuator: P, loads?: readonly Load[]): void
  /** Passes a value on. Do not change it afterwards. If a later step throws, this call is undone too. */
  forward(value: Out, timestamp?: number): void
  /** As `forward`, through one of the `outlets`. If nothing is attached to it, the record is dead-lettered. */
  divert<O extends keyof Outlets & string>(outlet: O, value: Outlets[O], timestamp?: number): void
  /**
   * Passes a value on as a unit of work of its own, once this one has succeeded. If a later step throws, this call
   * stands and the value is dead-lettered, for which `make` is called again. By default it has the present time and no
   * headers.
   */
  release(make: () => Out, from?: Omit<KeptRecord<unknown>, 'value'>): void
  /** Dead-letters a record that the processor has kept, while this call stands. A redrive gives it to `process` again. */
  reject(record: KeptRecord<unknown>, error: Error): void
  /** For a processor with `waiting`: how many records it has passed on, or by how many more or fewer now wait. */
  count(what: 'passed' | 'waiting', records: number): void
  /** Counts the record as dropped. The reason becomes a metric label. */
  drop(reason: string): undefined
}

export interface EventTime {
  /** How far the clock must have passed a deadline. */
  readonly delayMs: number
  /** After this long with no `advance`, and with no backlog, the clock runs on at the pace of the wall clock. */
  readonly idleMs?: number
}

/** Fires for one key, between records, when the deadline set for that key has passed. Deadlines are durable. */
export interface KeyedPunctuator<Out, P extends string = string, Outlets = NoOutlets> {
  /** Holds the call until all input that existed at the deadline is processed, in earlier stages too. */
  readonly waitForCatchUp?: boolean
  /** Its deadlines are event times, and fire in order once `context.advance` has reached them. */
  readonly eventTime?: EventTime
  readonly load?: readonly Load[] | ((dueAt: number) => readonly Load[])
  /** `dueAt` is the deadline, or the present when the call came from `context.fire` or an operator. */
  readonly fire: (context: KeyContext<Out, P, Outlets>, dueAt: number) => undefined
}

/** Fires once per task, between records. If several times pass at once, it fires once. */
export type PeriodicPunctuator = {
  /** `time` is the present, on the punctuator's clock. */
  readonly fire: (context: TaskContext, time: number) => undefined
} & (
  | {
      readonly every: Duration
      /** Stream time is the highest timestamp that the task has read. `wall-clock` by default. */
      readonly time?: 'wall-clock' | 'stream'
    }
  | {
      readonly cron: string
      /** `UTC` by default. */
      readonly timeZone?: string
    }
)

/** Callbacks return `undefined`, not `void`, so that an `async` one does not compile. */
export interface Processor<In, Out, P extends string = string, Outlets = NoOutlets> {
  readonly stores?: readonly AnyStore[]
  /** The stores of the global tables that it reads. */
  readonly lookups?: readonly Store<unknown>[]
  readonly sinks?: readonly Sink<never>[]
  readonly metrics?: readonly Metric[]
  readonly outlets?: readonly (keyof Outlets & string)[]
  /**
   * For a processor that keeps records to pass on later, and reports them with `context.count`. `reconcile` checks
   * those counts against the store's number of rows, or the sum of this `field` of its values.
   */
  readonly waiting?: { readonly store: Store<unknown> | MapStore<unknown>; readonly field?: string }
  /** What `process` will read from map and ledger stores. Value and task stores are always loaded. */
  readonly load?: (record: StreamRecord<In>) => readonly Load[]
  readonly process: (record: StreamRecord<In>, context: KeyContext<Out, P, Outlets>) => undefined
  readonly punctuators?: {
    /** Of those due at the same time, the ones that do not wait for catch-up fire first. */
    readonly keyed?: { readonly [Name in P]: KeyedPunctuator<Out, P, Outlets> }
    readonly periodic?: Readonly<Record<string, PeriodicPunctuator>>
  }
}

export type AnyProcessor = Processor<unknown, unknown, string, Record<string, unknown>>
