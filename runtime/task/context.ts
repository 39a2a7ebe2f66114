import { inspect } from 'node:util'
import { RecordError, StopError } from '../../core/errors.ts'
import { checkTimestamp } from '../../core/event-time.ts'
import type { Headers } from '../../core/headers.ts'
import { toKey } from '../../core/key.ts'
import { Snapshot } from '../../core/stored-value.ts'
import type { Sink, Topic } from '../../core/topic.ts'
import { type Duration, msOrNaN } from '../../core/units.ts'
import type { RecordedMetric } from '../../processors/metric.ts'
import type { AnyRecord, Flow } from '../../processors/operator.ts'
import type { KeptRecord, KeyContext } from '../../processors/processor.ts'
import type { Cell, Entries, Ledger, Load } from '../../processors/store-views.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { LedgerCache } from '../../state/ledger/ledger-cache.ts'
import type { MapCache } from '../../state/map-cache.ts'
import type { RowCache, Slot } from '../../state/row-cache.ts'
import type { AnyStore, LedgerStore, MapStore, Store, TaskStore } from '../../state/stores.ts'
import { TASK_KEY, type TaskState } from '../../state/task-state.ts'
import type { ProcessorStep } from '../../topology/step.ts'
import { marked } from './delay-mark.ts'
import type { EventTimer } from './event-timer.ts'
import { LedgerView } from './ledger-view.ts'
import { type LookupNeed, type Need, notDeclared } from './needs.ts'
import { MapView, RowCell, reading, type Visit } from './row-views.ts'
import type { StepCounts } from './step-counts.ts'
import type { ProcessorCall, Release, Scope, Unit } from './unit.ts'

/** One processor in one task. */
export interface Station {
  readonly step: ProcessorStep
  readonly partition: number
  readonly scope: Scope
  readonly state: TaskState
  readonly flow: Flow
  /** By punctuator. */
  readonly deadlines: ReadonlyMap<string, DeadlineCache>
  /** Of those that are on event time. */
  readonly timers: ReadonlyMap<string, EventTimer>
  readonly counts: StepCounts
  /** Set if the processor counts for itself. */
  readonly counters: Readonly<Record<'passed' | 'waiting', number>> | undefined
  maxOutputBytes(): number
  isHeld(key: string): boolean
  newId(): string
  send(topic: Topic<unknown>, record: AnyRecord): void
  checkLabel(label: string): void
  punctuation(punctuator: string, key: string, dueAt: number, loads?: readonly Load[]): ProcessorCall
}

/** What a callback is about: a record, or the present moment of a key or of the task. */
export interface Occasion {
  readonly key: string | null
  readonly timestamp: number
  readonly headers: Headers
  readonly periodic?: boolean
}

/** Made anew for each callback. */
export class Context implements KeyContext<unknown, string, Record<string, unknown>>, Visit {
  readonly now: number
  readonly needs: readonly Need[]
  readonly #station: Station
  readonly #occasion: Occasion
  readonly #unit: Unit
  /** Few processors have more than one. */
  #maps: [AnyStore, Entries<unknown>][] | undefined
  #open = true

  constructor(station: Station, occasion: Occasion, needs: readonly Need[], now: number) {
    this.#station = station
    this.#occasion = occasion
    this.#unit = station.scope.unit
    this.needs = needs
    this.now = now
  }

  get key(): string {
    return (
      this.#occasion.key ??
      this.refuse(new StopError('NO_KEY', 'A periodic punctuator has no key, and no state but task stores.'))
    )
  }

  get partition(): number {
    return this.#station.partition
  }

  get attempts(): number {
    return this.#unit.attempts
  }

  get delayed(): boolean {
    return this.#unit.delayed
  }

  get held(): boolean {
    return this.#station.isHeld(this.key)
  }

  get maxOutputBytes(): number {
    return this.#station.maxOutputBytes()
  }

  state<V>(store: Store<V> | TaskStore<V>): Cell<V> {
    const rows = this.#cacheOf<RowCache>(store, this.#station.state.rows)
    return new RowCell(this, rows, rows.slot(store.kind === 'task' ? TASK_KEY : this.key, '') as Slot)
  }

  entries<V>(store: MapStore<V>): Entries<V> {
    this.checkOpen()
    this.#maps ??= []
    for (const [each, view] of this.#maps) if (each === store) return view as Entries<V>
    const view = new MapView<V>(this, store.name, this.#cacheOf<MapCache>(store, this.#station.state.maps))
    this.#maps.push([store, view])
    return view
  }

  ledger<V>(store: LedgerStore<V>): Ledger<V> {
    return new LedgerView(this, store.name, this.#cacheOf<LedgerCache>(store, this.#station.state.ledgers))
  }

  lookup<V>(store: Store<V>, given: string | number): V | undefined {
    const [cache, key] = [this.#station.state.lookups.get(store.name), toKey(given)]
    const need = this.needs.find(
      (each): each is LookupNeed => each.kind === 'lookup' && each.cache === cache && each.key === key,
    )
    if (!need) this.refuse(notDeclared(`a key of "${store.name}"`, 'load'))
    return reading(this, () => need.cache.read(key, this.now) as V | undefined)
  }

  advance(punctuator: string, timestamp: number): void {
    this.#timerOf(punctuator).advance(timestamp, this.now)
  }

  timeOf(punctuator: string): number {
    return this.#timerOf(punctuator).time
  }

  schedule(punctuator: string, when: Duration | { readonly at: number }): void {
    const deadlines = this.#deadlinesOf(punctuator)
    const at = typeof when === 'string' ? this.now + msOrNaN(when) : when?.at
    if (typeof at !== 'number' || !Number.isSafeInteger(Math.ceil(at))) {
      throw new RecordError(
        'BAD_DEADLINE',
        `The deadline of "${punctuator}" must be a duration such as "5m", or { at: milliseconds }, not ${inspect(when)}.`,
      )
    }
    // A punctuator that sets its own deadline again must move it on, or it would fire for ever.
    const { origin } = this.#unit
    const fired = origin.kind === 'punctuation' && origin.due?.deadlines === deadlines ? origin.due.deadline.dueAt : -1
    this.#unit.add({ kind: 'schedule', deadlines, key: this.key, dueAt: Math.max(Math.ceil(at), fired + 1) })
  }

  cancel(punctuator: string): void {
    this.#unit.add({ kind: 'schedule', deadlines: this.#deadlinesOf(punctuator), key: this.key })
  }

  fire(punctuator: string, loads?: readonly Load[]): void {
    this.#deadlinesOf(punctuator)
    this.#unit.add(this.#station.punctuation(punctuator, this.key, this.now, loads))
  }

  forward(value: unknown, timestamp?: number): void {
    this.#pass(value, undefined, timestamp)
  }

  divert(outlet: string, value: unknown, timestamp?: number): void {
    const { processor, next, name } = this.#station.step
    if (!processor.outlets?.includes(outlet)) this.refuse(notDeclared(`outlet "${outlet}"`, 'outlets'))
    if (!next.some((edge) => edge.outlet === outlet)) {
      this.refuse(new RecordError('UNHANDLED', `Nothing handles the "${outlet}" of step "${name}".`))
    }
    this.#pass(value, outlet, timestamp)
  }

  release(make: () => unknown, from?: Release['from']): void {
    this.checkOpen()
    const unit = this.#unit
    const origin = from && unit.delayed ? { ...from, headers: marked(unit, from.headers) } : from
    unit.add({ kind: 'release', step: this.#station.step.name, key: this.key, make, from: origin })
  }

  reject(record: KeptRecord<unknown>, error: Error): void {
    this.checkOpen()
    const { timestamp, headers, attempts } = record
    // A copy, which also refuses a value that no dead letter could hold.
    const kept = { value: Snapshot.of(record.value).read(), timestamp, headers, attempts }
    this.#unit.add({ kind: 'reject', step: this.#station.step.name, key: this.key, record: kept, error })
  }

  count(what: 'passed' | 'waiting', records: number): void {
    this.checkOpen()
    const counter = this.#station.counters?.[what] ?? this.refuse(notDeclared('context.count', 'waiting'))
    this.#station.counts.add(counter, records)
  }

  send<V>(sink: Sink<V>, key: string | null, value: V): void {
    this.checkOpen()
    if (!this.#station.step.processor.sinks?.includes(sink)) this.refuse(notDeclared(`topic "${sink.name}"`, 'sinks'))
    const { timestamp, headers } = this.#occasion
    this.#station.send(sink as Topic<unknown>, { key, value, timestamp, headers })
  }

  drop(reason: string): undefined {
    this.checkOpen()
    this.#station.flow.drop(reason)
  }

  newId(): string {
    return this.#station.newId()
  }

  measure(metric: RecordedMetric, value: number, label = 'none'): void {
    this.checkOpen()
    const { name: step, processor } = this.#station.step
    if (!processor.metrics?.includes(metric)) this.refuse(notDeclared(`metric "${metric.name}"`, 'metrics'))
    if (!Number.isFinite(value) || (metric.kind === 'counter' && value < 0)) {
      throw new RecordError('BAD_MEASUREMENT', `Metric "${metric.name}" cannot take the value ${value}.`)
    }
    this.#station.checkLabel(label)
    this.#unit.add({ kind: 'measure', measurement: { metric, step, label, value } })
  }

  close(): void {
    this.#open = false
  }

  checkOpen(): void {
    if (!this.#open) throw new StopError('CONTEXT_CLOSED', 'A context was used after its callback had returned.')
  }

  refuse(error: Error): never {
    throw this.#unit.fail(error)
  }

  #pass(value: unknown, outlet: string | undefined, timestamp = this.#occasion.timestamp): void {
    this.checkOpen()
    const { key, headers, periodic } = this.#occasion
    try {
      if (timestamp !== this.#occasion.timestamp) checkTimestamp(timestamp)
      this.#station.flow.forward({ key: periodic ? this.key : key, value, timestamp, headers }, outlet)
    } catch (error) {
      throw this.#unit.fail(error)
    }
  }

  #cacheOf<Cache>(store: AnyStore, caches: ReadonlyMap<string, Cache>): Cache {
    this.checkOpen()
    const cache = this.#station.step.processor.stores?.includes(store) && caches.get(store.name)
    return cache || this.refuse(notDeclared(`store "${store.name}" as this kind of store`, 'stores'))
  }

  #timerOf(punctuator: string): EventTimer {
    this.checkOpen()
    return this.#station.timers.get(punctuator) ?? this.refuse(notDeclared(`the clock of "${punctuator}"`, 'eventTime'))
  }

  #deadlinesOf(punctuator: string): DeadlineCache {
    this.checkOpen()
    return this.#station.deadlines.get(punctuator) ?? this.refuse(notDeclared(`"${punctuator}"`, 'punctuators.keyed'))
  }
}
