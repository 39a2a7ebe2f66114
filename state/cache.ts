import type { Shard, StateChanges, StateReader } from './backend.ts'
import type { Journal } from './journal.ts'

export interface CacheHost {
  readonly reader: StateReader
  readonly shard: Shard
  readonly journal: Journal
}

/**
 * One task's write-back cache of one store. A task never cuts or shrinks while it loads or processes, so a load
 * cannot race a write, and what a step has loaded stays for the whole step.
 */
export interface Cache {
  /** An estimate of the memory held. */
  readonly bytes: number
  /** The part of it that the next checkpoint must write. */
  readonly dirtyBytes: number
  /** Fetches what was asked for and found missing. Undefined when there is nothing to fetch. */
  load(): Promise<unknown> | undefined
  /** Hands over the writes since the last cut. They stay pinned until `acknowledge`. */
  cut(changes: StateChanges, now: number): void
  /** The last cut is durable. */
  acknowledge(): void
  /** Tries to free `bytes`. Only when `hard` does it give up what is in steady use. */
  shrink(bytes: number, hard: boolean): void
}

export interface Evictable {
  /** The number of the cut that writes, or wrote, its last change. */
  cut: number
  used: boolean
}

/** Tracks which entries a checkpoint must write, and which may be evicted. */
export class WriteSet<Entry extends Evictable> {
  #dirty: Entry[] = []
  #next = 1
  #acknowledged = 0

  /** Returns whether the entry was clean. */
  add(entry: Entry): boolean {
    if (entry.cut === this.#next) return false
    entry.cut = this.#next
    this.#dirty.push(entry)
    return true
  }

  /** Makes the next cut leave out the entries that `keep` refuses. */
  filter(keep: (entry: Entry) => boolean): void {
    this.#dirty = this.#dirty.filter(keep)
  }

  get size(): number {
    return this.#dirty.length
  }

  isDirty(entry: Entry): boolean {
    return entry.cut === this.#next
  }

  cut(): Entry[] {
    const dirty = this.#dirty
    this.#dirty = []
    this.#next++
    return dirty
  }

  acknowledge(): void {
    this.#acknowledged = this.#next - 1
  }

  /** An entry that was used since it was last asked about gets a second chance, unless `hard`. */
  mayEvict(entry: Entry, hard: boolean): boolean {
    const spared = entry.used && !hard
    entry.used = false
    return !spared && entry.cut <= this.#acknowledged
  }
}
