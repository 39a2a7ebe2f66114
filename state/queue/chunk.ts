import { toBuffer } from '../../core/bytes.ts'
import type { Headers } from '../../core/headers.ts'
import type { Row } from '../backend.ts'

/** A record as it waits. */
export interface QueuedRecord {
  /** The idempotency key of its call, if it has one. */
  readonly id: string
  readonly key: string | null
  readonly timestamp: number
  readonly headers: Headers
  /** How often it has been redriven. */
  readonly redrives: number
  /** From `encodeValue`. */
  readonly text: string
}

/** A place in a task's input: how many records had been read, and the stream time then. */
export interface Position {
  readonly records: number
  readonly time: number
}

/** What a step needs at hand to decide whose turn it is. */
export interface Ticket extends Position {
  /** Records of one lane are taken one at a time. */
  readonly lane: string | null
  /** What a follower's leader must have passed. */
  readonly untilRecords: number
  readonly untilTime: number
  attempts: number
  dueAt: number
}

export interface Entry extends Ticket {
  readonly chunk: Chunk
  readonly slot: number
  /** Undefined while it is not in memory. */
  record: QueuedRecord | undefined
}

type StoredEntry = [slot: number, lane: string | null, ...numbers: number[]]
type StoredHead = [id: string, key: string | null, timestamp: number, redrives: number, [string, string | null][]]

export const CHUNK_SLOTS = 64
const ENTRY_BYTES = 320
const RECORD_BYTES = 200
const ID_DIGITS = 15

export function subKeyOf(id: number): string {
  return String(id).padStart(ID_DIGITS, '0')
}

/** Rises with arrival. */
export function turnOf({ chunk, slot }: Entry): number {
  return chunk.id * CHUNK_SLOTS + slot
}

export function ticketBytes({ lane }: Ticket): number {
  return ENTRY_BYTES + 2 * (lane?.length ?? 0)
}

export function recordBytes({ key, text, headers }: QueuedRecord): number {
  let bytes = RECORD_BYTES + text.length + (key?.length ?? 0)
  for (const [name, value] of headers) bytes += RECORD_BYTES + name.length + (value?.length ?? 0)
  return bytes
}

/** Records that joined a queue together. It is stored as two rows: the tickets, which change, and the records. */
export class Chunk {
  readonly id: number
  /** The number of the cut that first writes it. */
  readonly firstCut: number
  /** The number of the cut that writes, or wrote, its last change. */
  cut = 0
  /** A finished record leaves a hole. */
  readonly entries: (Entry | undefined)[] = []
  count = 0
  /** How many records its row holds, finished ones included. 0 if it has no rows. */
  stored = 0
  loaded = true

  constructor(id: number, firstCut: number) {
    this.id = id
    this.firstCut = firstCut
  }

  static ofTickets({ subKey, value }: Row): Chunk {
    const chunk = new Chunk(Number(subKey), 0)
    const { stored, tickets } = JSON.parse(value) as { stored: number; tickets: StoredEntry[] }
    for (const [slot, lane, records, time, untilRecords, untilTime, attempts, dueAt] of tickets) {
      chunk.put(slot, { lane, records, time, untilRecords, untilTime, attempts, dueAt }, undefined)
    }
    chunk.stored = stored
    chunk.loaded = false
    return chunk
  }

  get live(): Entry[] {
    return this.entries.filter((entry) => entry !== undefined)
  }

  put(slot: number, ticket: Ticket, record: QueuedRecord | undefined): Entry {
    const { lane, records, time, untilRecords, untilTime, attempts, dueAt } = ticket
    const entry = { chunk: this, slot, lane, records, time, untilRecords, untilTime, attempts, dueAt, record }
    this.entries[slot] = entry
    this.count++
    return entry
  }

  /** `reconcile` sums `count`. */
  ticketsText(): string {
    const tickets = this.live.map(
      ({ slot, lane, records, time, untilRecords, untilTime, attempts, dueAt }): StoredEntry => [
        slot,
        lane,
        records,
        time,
        untilRecords,
        untilTime,
        attempts,
        dueAt,
      ],
    )
    return JSON.stringify({ count: this.count, stored: this.stored, tickets })
  }

  /** A line for each slot. JSON and stored values hold neither tabs nor line feeds. */
  recordsText(): string {
    return Array.from(this.entries, (entry) => (entry?.record ? lineOf(entry.record) : '')).join('\n')
  }

  /** Returns false if a record is missing, as when another owner has finished it. */
  fill(text: string): boolean {
    const lines = text.split('\n')
    const { live } = this
    this.loaded = live.every(({ slot }) => lines[slot])
    if (this.loaded) for (const entry of live) entry.record = recordOf(lines[entry.slot])
    return this.loaded
  }
}

function lineOf({ id, key, timestamp, redrives, headers, text }: QueuedRecord): string {
  const pairs = headers.map(([name, value]) => [name, value === null ? null : toBuffer(value).toString('base64')])
  return `${JSON.stringify([id, key, timestamp, redrives, pairs])}\t${text}`
}

function recordOf(line: string): QueuedRecord {
  const tab = line.indexOf('\t')
  const [id, key, timestamp, redrives, pairs] = JSON.parse(line.slice(0, tab)) as StoredHead
  const headers: Headers = pairs.map(([name, value]) => [name, value === null ? null : Buffer.from(value, 'base64')])
  return { id, key, timestamp, headers, redrives, text: line.slice(tab + 1) }
}
