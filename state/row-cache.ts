import { Snapshot } from '../core/stored-value.ts'
import type { Row, RowKey, StateChanges } from './backend.ts'
import { type Cache, type CacheHost, type Evictable, WriteSet } from './cache.ts'
import type { Upgrade } from './stores.ts'
import { upgrade } from './upgrade.ts'

const SLOT_BYTES = 200

export interface Slot extends RowKey, Evictable {
  /** Undefined for a row that is absent or deleted. */
  value: Snapshot | undefined
  expiresAt: number
  version: number
  timestamp: number | undefined
  /** Whether the backend may hold a row, so that a delete must be written. */
  stored: boolean
  /** The backend has never held a row for it, and no cut has written one. */
  fresh: boolean
}

/** The key's length comes first, so that no two pairs give one id. */
function slotId(key: string, subKey: string): string {
  return `${key.length}:${key}${subKey}`
}

function sizeOf(slot: Slot): number {
  return SLOT_BYTES + 2 * (slot.key.length + slot.subKey.length) + (slot.value?.bytes ?? 0)
}

/** The rows of one store that a task has in memory, those known to be absent included. */
export class RowCache implements Cache {
  bytes = 0
  dirtyBytes = 0
  readonly #host: CacheHost
  readonly #retentionMs: number
  readonly #upgrades: readonly Upgrade[]
  readonly #idOf: (key: string, subKey: string) => string
  readonly #slots = new Map<string, Slot>()
  readonly #writes = new WriteSet<Slot>()
  #wanted = new Map<string, RowKey>()
  /** How many of the next cut's slots have left memory. */
  #forgotten = 0
  /** A call looks its key up several times. */
  #last: Slot | undefined
  /** Told of each slot that leaves memory. */
  onEvict: ((slot: Slot) => void) | undefined

  constructor(host: CacheHost, retentionMs: number, hasSubKeys: boolean, upgrades: readonly Upgrade[] = []) {
    this.#upgrades = upgrades
    this.#host = host
    this.#retentionMs = retentionMs
    this.#idOf = hasSubKeys ? slotId : (key) => key
  }

  slot(key: string, subKey: string): Slot | undefined {
    const last = this.#last
    if (last?.key === key && last.subKey === subKey) return last
    this.#last = this.#slots.get(this.#idOf(key, subKey))
    return this.#last
  }

  /** Whether the row is in memory. If not, the next `load` fetches it. */
  want(key: string, subKey: string): boolean {
    const id = this.#idOf(key, subKey)
    if (this.#slots.has(id)) return true
    this.#wanted.set(id, { key, subKey })
    return false
  }

  load(): Promise<Slot[]> | undefined {
    if (this.#wanted.size === 0) return undefined
    const keys = [...this.#wanted.values()]
    this.#wanted = new Map()
    return this.#host.reader.readRows(this.#host.shard, keys).then((rows) => {
      const slots = rows.map((row) => this.fill(row))
      for (const key of keys) this.fillAbsent(key)
      return slots
    })
  }

  /** What is already in memory is newer than the backend's row, and stays. */
  fill(row: Row): Slot {
    return this.#add(row, Snapshot.ofText(row.value))
  }

  /** As `fill`, for a row that the backend does not have. */
  fillAbsent(key: RowKey): Slot {
    return this.#add(key, undefined)
  }

  read(slot: Slot, now: number): unknown {
    slot.used = true
    // It may have been written under a longer retention, and the pruner will shorten that.
    if (slot.expiresAt > now + this.#retentionMs) slot.expiresAt = now + this.#retentionMs
    if (!slot.value || slot.expiresAt <= now) return undefined
    if (slot.version === this.#upgrades.length) return slot.value.read()
    return upgrade(this.#host.shard.name, this.#upgrades, slot.version, slot.value.read())
  }

  /** Undefined deletes. */
  write(slot: Slot, next: Snapshot | undefined, now: number, eventTime?: number): void {
    const { value, expiresAt, version, timestamp } = slot
    this.#host.journal.record(() => this.#assign(slot, value, expiresAt, version, timestamp))
    if (this.#writes.add(slot)) this.dirtyBytes += sizeOf(slot)
    this.#assign(slot, next, now + this.#retentionMs, this.#upgrades.length, eventTime)
  }

  cut(changes: StateChanges): void {
    const put: Row[] = []
    const remove: RowKey[] = []
    for (const slot of this.#writes.cut()) {
      const { key, subKey, value, expiresAt, version, timestamp } = slot
      if (value) put.push({ key, subKey, value: value.text(), expiresAt, version: version || undefined, timestamp })
      else if (slot.stored) remove.push({ key, subKey })
      slot.stored = value !== undefined
      slot.fresh &&= !value
    }
    if (put.length + remove.length > 0) changes.rows.set(this.#host.shard.name, { put, remove })
    this.dirtyBytes = this.#forgotten = 0
  }

  acknowledge(): void {
    this.#writes.acknowledge()
  }

  shrink(bytes: number, hard: boolean): void {
    const target = this.bytes - bytes
    for (const slot of this.#slots.values()) {
      if (this.bytes <= target) return
      if (!this.#writes.mayEvict(slot, hard)) continue
      this.#remove(slot)
      this.onEvict?.(slot)
    }
  }

  /** Frees a slot that has no value, between steps. Returns false if its deletion must become durable first. */
  forget(slot: Slot): boolean {
    if (!slot.fresh && !this.#writes.mayEvict(slot, true)) return false
    if (!this.#remove(slot) || !this.#writes.isDirty(slot)) return true
    this.dirtyBytes -= sizeOf(slot)
    if (2 * ++this.#forgotten > this.#writes.size) {
      this.#writes.filter((each) => each.value !== undefined || this.slot(each.key, each.subKey) === each)
      this.#forgotten = 0
    }
    return true
  }

  /** Returns false if it had left already. */
  #remove(slot: Slot): boolean {
    const id = this.#idOf(slot.key, slot.subKey)
    if (this.#slots.get(id) !== slot) return false
    this.#slots.delete(id)
    this.#last = undefined
    this.bytes -= sizeOf(slot)
    return true
  }

  #add(row: RowKey & Partial<Row>, value: Snapshot | undefined): Slot {
    const { key, subKey, expiresAt = Number.POSITIVE_INFINITY, version = 0, timestamp } = row
    const id = this.#idOf(key, subKey)
    let slot = this.#slots.get(id)
    if (!slot) {
      slot = {
        key,
        subKey,
        value,
        expiresAt,
        version,
        timestamp,
        stored: value !== undefined,
        fresh: !value,
        cut: 0,
        used: false,
      }
      this.#slots.set(id, slot)
      this.bytes += sizeOf(slot)
    }
    return slot
  }

  #assign(slot: Slot, value: Snapshot | undefined, expiresAt: number, version: number, timestamp?: number): void {
    const growth = (value?.bytes ?? 0) - (slot.value?.bytes ?? 0)
    this.bytes += growth
    this.dirtyBytes += growth
    slot.value = value
    slot.expiresAt = expiresAt
    slot.version = version
    slot.timestamp = timestamp
    slot.used = true
  }
}
