import type { MapStore } from '../state/stores.ts'
import type { EventTime, KeyContext, KeyedPunctuator } from './processor.ts'
import type { Cell, Entry, Load, Range } from './store-views.ts'

export type AnyContext = KeyContext<unknown, string, Record<string, unknown>>

const DIGITS = 14
/** Sorts after every sub-key that goes on with a digit or a space. */
const END = '~'
export const END_OF_TIME = 10 ** DIGITS - 1

const HALF = 10 ** (DIGITS / 2)

/** Text that sorts as the number does. Two small integers are much faster to print than one large number. */
export function padded(number: number): string {
  const whole = Math.max(0, number)
  const high = Math.floor(whole / HALF)
  return String(high).padStart(DIGITS / 2, '0') + String((whole - high * HALF) | 0).padStart(DIGITS / 2, '0')
}

/**
 * A key's entries in order of event time, and the punctuator that takes each away when its time has come. The sub-keys
 * are `name time id`. A key's deadline is never later than its first entry.
 */
export class Timeline<V> {
  /** The punctuator's too. */
  readonly name: string
  /** What `set` needs, besides a span that holds the entry. */
  readonly head: Load & Range
  readonly #store: MapStore<V>
  readonly #prefix: string
  /** Neighbouring records mostly need the same text, which is costly to build and to compare anew. */
  #lastSpan: { readonly from: number; readonly to: number; readonly span: Load & Range } | undefined
  #lastEntry: { readonly time: number; readonly id: string | number; readonly subKey: string } | undefined

  constructor(store: MapStore<V>, name: string) {
    this.name = name
    this.#store = store
    this.#prefix = `${name} `
    this.head = { store, from: this.#prefix, to: this.#prefix + END, first: 1 }
  }

  /** Both times are included. */
  span(from: number, to: number, first?: number): Load & Range {
    const last = this.#lastSpan
    if (last?.from === from && last.to === to && last.span.first === first) return last.span
    const start = this.#prefix + padded(from)
    const span = { store: this.#store, from: start, to: (to === from ? start : this.#prefix + padded(to)) + END, first }
    this.#lastSpan = { from, to, span }
    return span
  }

  holds({ subKey }: { readonly subKey: string }): boolean {
    return subKey.startsWith(this.#prefix)
  }

  timeOf({ subKey }: { readonly subKey: string }): number {
    return Number(subKey.slice(this.#prefix.length, this.#prefix.length + DIGITS))
  }

  idOf({ subKey }: { readonly subKey: string }): string {
    return subKey.slice(this.#prefix.length + DIGITS + 1)
  }

  between(context: AnyContext, from: number, to: number, first?: number): Entry<V>[] {
    return to < from || to < 0 ? [] : context.entries(this.#store).range(this.span(from, to, first))
  }

  at(context: AnyContext, time: number, id: string | number): Cell<V> {
    if (this.#lastEntry?.time !== time || this.#lastEntry.id !== id) {
      this.#lastEntry = {
        time,
        id,
        subKey: `${this.#prefix}${padded(time)} ${typeof id === 'number' ? padded(id) : id}`,
      }
    }
    return context.entries(this.#store).at(this.#lastEntry.subKey)
  }

  /** `cell` is from `at`, for this `time`. Call it before any deletion in this timeline. */
  set(context: AnyContext, cell: Cell<V>, time: number, value: V, timestamp: number): void {
    if (cell.timestamp === undefined) {
      const [first] = context.entries(this.#store).range(this.head)
      if (!first || time < this.timeOf(first)) context.schedule(this.name, { at: time })
    }
    cell.set(value, timestamp)
  }

  /** As `set`, after any other entries of the same time. */
  append(context: AnyContext, time: number, value: V): void {
    const last = context.entries(this.#store).last(this.span(time, time))
    this.set(context, this.at(context, time, last ? Number(this.idOf(last)) + 1 : 0), time, value, time)
  }

  /** `take` sees each entry just before it is deleted. `loads` are for it. */
  punctuator(
    eventTime: EventTime,
    take?: (entry: Entry<V>, context: AnyContext) => void,
    loads: (dueAt: number) => readonly Load[] = () => [],
  ): KeyedPunctuator<unknown, string, Record<string, unknown>> {
    const next = (dueAt: number): Load & Range => ({ ...this.head, from: this.#prefix + padded(dueAt + 1) })
    return {
      eventTime,
      load: (dueAt) => [this.span(0, dueAt), next(dueAt), ...loads(dueAt)],
      fire: (context, dueAt) => {
        for (const entry of this.between(context, 0, dueAt)) {
          take?.(entry, context)
          entry.delete()
        }
        const [first] = context.entries(this.#store).range(next(dueAt))
        if (first) context.schedule(this.name, { at: this.timeOf(first) })
      },
    }
  }
}
