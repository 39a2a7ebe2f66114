import { NO_HEADERS } from '../../core/headers.ts'
import { type AnyRecord, synchronous } from '../../processors/operator.ts'
import type { KeyedPunctuator, PeriodicPunctuator, StreamRecord } from '../../processors/processor.ts'
import type { Load } from '../../processors/store-views.ts'
import type { RowCache } from '../../state/row-cache.ts'
import { TASK_KEY } from '../../state/task-state.ts'
import { storesOf } from '../../topology/stage.ts'
import { reachableFrom } from '../../topology/step.ts'
import { Context, type Occasion, type Station } from './context.ts'
import { isLasting, isMet, type Need, toNeed } from './needs.ts'
import type { ProcessorCall } from './unit.ts'

const NO_NEEDS: readonly Need[] = []

/** The rows that every call loads: the key's, and the task's. */
interface Rows {
  readonly ofKey: readonly RowCache[]
  readonly ofTask: readonly RowCache[]
}

class StationCall implements ProcessorCall {
  readonly kind = 'call'
  readonly #station: Station
  readonly #rows: Rows
  readonly #occasion: Occasion
  readonly #needs: readonly Need[]
  readonly #callback: (context: Context) => unknown
  #loaded = false

  constructor(
    station: Station,
    rows: Rows,
    occasion: Occasion,
    needs: readonly Need[],
    callback: (context: Context) => unknown,
  ) {
    this.#station = station
    this.#rows = rows
    this.#occasion = occasion
    this.#needs = needs
    this.#callback = callback
  }

  ready(now: number): boolean {
    if (this.#loaded) return true
    const { key } = this.#occasion
    let ready = true
    let lasting = true
    for (const rows of this.#rows.ofTask) ready = rows.want(TASK_KEY, '') && ready
    if (key !== null) for (const rows of this.#rows.ofKey) ready = rows.want(key, '') && ready
    for (const need of this.#needs) {
      if (key === null && need.kind !== 'lookup') continue
      const sure = isLasting(need, key as string)
      ready = isMet(need, key as string, now, sure) && ready
      lasting &&= sure
    }
    this.#loaded = ready && lasting
    return ready
  }

  run(now: number): void {
    const context = new Context(this.#station, this.#occasion, this.#needs, now)
    this.#station.scope.unit.step = this.#station.step.name
    try {
      synchronous(this.#callback(context))
    } finally {
      context.close()
    }
  }
}

/** Makes the calls of one processor and its punctuators. */
export class ProcessorCalls {
  readonly station: Station
  readonly #rows: Rows

  constructor(station: Station) {
    this.station = station
    // Later processors see the same key, so their rows are loaded with these, not record by record.
    const stores = [...new Set(reachableFrom(station.step).flatMap(storesOf))]
    const caches = (kind: string): RowCache[] =>
      stores.filter((store) => store.kind === kind).map(({ name }) => station.state.rows.get(name) as RowCache)
    this.#rows = { ofKey: caches('value'), ofTask: caches('task') }
  }

  process(given: AnyRecord): ProcessorCall {
    const record = given as StreamRecord<unknown>
    const { processor } = this.station.step
    const needs = this.#needs(record.key, synchronous(processor.load?.(record)))
    return new StationCall(this.station, this.#rows, record, needs, (context) => processor.process(record, context))
  }

  keyed(name: string, key: string, dueAt: number, now: number, more: readonly Load[] = []): ProcessorCall {
    const punctuator = this.station.step.processor.punctuators?.keyed?.[name] as KeyedPunctuator<unknown>
    const occasion = { key, timestamp: now, headers: NO_HEADERS }
    const { load = [] } = punctuator
    const needs = this.#needs(key, [...(typeof load === 'function' ? load(dueAt) : load), ...more])
    return new StationCall(this.station, this.#rows, occasion, needs, (context) => punctuator.fire(context, dueAt))
  }

  periodic(punctuator: PeriodicPunctuator, time: number): ProcessorCall {
    const occasion = { key: null, timestamp: time, headers: NO_HEADERS, periodic: true }
    return new StationCall(this.station, this.#rows, occasion, NO_NEEDS, (context) => punctuator.fire(context, time))
  }

  #needs(key: string, loads: readonly Load[] | undefined): readonly Need[] {
    const { state, step } = this.station
    return loads?.map((load) => toNeed(state, step.processor, key, load)) ?? NO_NEEDS
  }
}
