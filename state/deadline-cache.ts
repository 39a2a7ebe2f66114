import TinyQueue from 'tinyqueue'
import { compareUtf8 } from '../core/bytes.ts'
import type { Deadline, StateChanges } from './backend.ts'
import type { Cache, CacheHost } from './cache.ts'

const PAGE = 4096
const DEADLINE_BYTES = 160

function byDueTime(a: Deadline, b: Deadline): number {
  return a.dueAt - b.dueAt || compareUtf8(a.key, b.key)
}

/** The deadlines of one keyed punctuator. The earliest are in memory; the rest are paged in by due time. */
export class DeadlineCache implements Cache {
  readonly #host: CacheHost
  /** Every deadline up to `#cursor`, or all of them once `#complete`. */
  readonly #window = new Map<string, Deadline>()
  /** Also holds deadlines that have since moved or gone; the window tells them apart. */
  #queue = new TinyQueue<Deadline>([], byDueTime)
  #cursor: Deadline | undefined
  #complete = false
  /** Undefined is a cancellation. */
  #dirty = new Map<string, number | undefined>()
  #pinned = new Map<string, number | undefined>()
  /** Dirty keys known to have no stored row. */
  readonly #unstored = new Set<string>()

  constructor(host: CacheHost) {
    this.#host = host
  }

  get bytes(): number {
    return (this.#queue.length + this.#pinned.size) * DEADLINE_BYTES + this.dirtyBytes
  }

  get dirtyBytes(): number {
    return this.#dirty.size * DEADLINE_BYTES
  }

  /** `load` has nothing to fetch. */
  get loaded(): boolean {
    return this.#complete || this.#window.size > 0
  }

  /** The earliest deadline. It is exact once the cache is `loaded`. */
  peek(): Deadline | undefined {
    for (let next = this.#queue.peek(); next; next = this.#queue.peek()) {
      if (this.holds(next)) return next
      this.#queue.pop()
    }
    return undefined
  }

  /** The earliest deadlines before `time`. Each must then be moved or cancelled, unless it no longer holds. */
  takeDue(time: number, limit: number): Deadline[] {
    const due: Deadline[] = []
    for (let next = this.peek(); next && next.dueAt < time && due.length < limit; next = this.peek()) {
      due.push(next)
      this.#queue.pop()
    }
    return due
  }

  /** As `takeDue`, but they stay. */
  peekDue(time: number, limit: number): Deadline[] {
    const due = this.takeDue(time, limit)
    for (const deadline of due) this.#queue.push(deadline)
    return due
  }

  holds(deadline: Deadline): boolean {
    return this.#window.get(deadline.key) === deadline
  }

  /** Undefined cancels. Not journalled: a unit of work sets its deadlines only once it has succeeded. */
  set(key: string, dueAt: number | undefined): void {
    if (this.#complete && !this.#window.has(key) && !this.#dirty.has(key)) this.#unstored.add(key)
    if (dueAt === undefined && this.#unstored.delete(key)) this.#dirty.delete(key)
    else this.#dirty.set(key, dueAt)
    this.#show(key, dueAt)
  }

  load(): Promise<void> | undefined {
    return this.loaded ? undefined : this.#page()
  }

  cut(changes: StateChanges): void {
    if (this.#dirty.size === 0) return
    const put: Deadline[] = []
    const remove: string[] = []
    for (const [key, dueAt] of this.#dirty) {
      if (dueAt === undefined) remove.push(key)
      else put.push({ key, dueAt })
    }
    changes.deadlines.set(this.#host.shard.name, { put, remove })
    this.#pinned = this.#dirty
    this.#dirty = new Map()
    this.#unstored.clear()
  }

  acknowledge(): void {
    if (this.#pinned.size > 0) this.#pinned = new Map()
  }

  shrink(): void {
    if (this.#window.size <= 2 * PAGE) return
    this.#window.clear()
    this.#queue = new TinyQueue<Deadline>([], byDueTime)
    this.#cursor = undefined
    this.#complete = false
  }

  async #page(): Promise<void> {
    // Taken before the query: the pinned cut may be acknowledged after the query has missed it.
    const overlay = new Map([...this.#pinned, ...this.#dirty])
    while (!this.#complete && this.#window.size === 0) {
      const page = await this.#host.reader.readDeadlines(this.#host.shard, this.#cursor, PAGE)
      this.#cursor = page.at(-1)
      this.#complete = page.length < PAGE
      for (const { key, dueAt } of page) if (!overlay.has(key)) this.#show(key, dueAt)
      for (const [key, dueAt] of overlay) this.#show(key, dueAt)
    }
  }

  #show(key: string, dueAt: number | undefined): void {
    const deadline = dueAt === undefined ? undefined : { key, dueAt }
    if (!deadline || !(this.#complete || (this.#cursor && byDueTime(deadline, this.#cursor) <= 0))) {
      this.#window.delete(key)
    } else {
      this.#window.set(key, deadline)
      this.#queue.push(deadline)
    }
    if (this.#queue.length > 2 * this.#window.size + PAGE) {
      this.#queue = new TinyQueue([...this.#window.values()], byDueTime)
    }
  }
}
