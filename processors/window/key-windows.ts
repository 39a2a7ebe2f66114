import type { Fold } from '../fold.ts'
import { LATE, LATE_RECORDS } from '../late-records.ts'
import type { StreamRecord } from '../processor.ts'
import type { Cell } from '../store-views.ts'
import type { AnyContext, Timeline } from '../timeline.ts'
import { type Window, type WindowRows, windowOf } from './window-rows.ts'

/** The outlet for every change of a window. Closed windows leave through the main one. */
export const UPDATES = 'updates'

export interface StoredWindow extends Window {
  readonly cell: Cell<unknown>
  /** That of its latest record. */
  readonly timestamp: number
}

/** What one windowed step has, for all keys. */
export interface WindowedStep {
  readonly rows: WindowRows<unknown>
  readonly fold: Fold
  /** How far event time must pass a window's end to close it. */
  readonly delayMs: number
  readonly routesLate: boolean
  /** Which results later steps take. It is final once the topology is defined. */
  readonly demand: { updates: boolean; finals: boolean }
}

/** One key's windows, while a record is added to them. */
export class KeyWindows {
  readonly record: StreamRecord<unknown>
  /** The record has reached a window, or the `late` outlet. */
  placed = false
  readonly #step: WindowedStep
  readonly #context: AnyContext

  constructor(step: WindowedStep, record: StreamRecord<unknown>, context: AnyContext) {
    this.#step = step
    this.record = record
    this.#context = context
  }

  isOpen(end: number): boolean {
    return end + this.#step.delayMs > this.#context.timeOf(this.#step.rows.open.name)
  }

  /** Those that end from `from` to `to`, in order. */
  stored(which: keyof WindowRows<unknown>, from: number, to: number, first?: number): StoredWindow[] {
    const timeline: Timeline<unknown> = this.#step.rows[which]
    return timeline
      .between(this.#context, from, to, first)
      .map((cell) => ({ ...windowOf(timeline, cell), cell, timestamp: cell.timestamp as number }))
  }

  merge(total: unknown, { cell }: StoredWindow): unknown {
    return this.#step.fold.merge(total, cell.get(), this.record.key)
  }

  /** Adds the record to the window, unless that has closed. A new window begins with `inherited`. */
  add(window: Window, inherited?: unknown): undefined {
    if (!this.isOpen(window.end)) return this.reject(window)
    const cell = this.#cellOf(window)
    this.addTo(window, cell.get() ?? inherited, Math.max(this.record.timestamp, cell.timestamp ?? -1), cell)
  }

  /** Makes `total` and the record the window's value. */
  addTo(window: Window, total: unknown, timestamp: number, cell?: Cell<unknown>): void {
    this.placed = true
    this.set(window, this.#step.fold.add(total, this.record.value, this.record.key), timestamp, cell)
  }

  set(window: Window, total: unknown, timestamp: number, cell = this.#cellOf(window)): void {
    this.#step.rows.open.set(this.#context, cell, window.end, total, timestamp)
    this.announce(window, total, timestamp)
  }

  announce({ start, end }: Window, value: unknown, timestamp: number): void {
    if (this.#step.demand.updates) this.#context.divert(UPDATES, { start, end, value }, timestamp)
  }

  /** The record is too late for this window. */
  reject({ start, end }: Window): undefined {
    this.#context.measure(LATE_RECORDS, 1)
    if (!this.#step.routesLate) return
    this.placed = true
    this.#context.divert(LATE, { start, end, value: this.record.value })
  }

  #cellOf(window: Window): Cell<unknown> {
    return this.#step.rows.open.at(this.#context, window.end, window.start)
  }
}
