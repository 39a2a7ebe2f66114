import { crc32 } from 'node:zlib'
import TinyQueue from 'tinyqueue'
import { MillraceError, messageOf } from '../../../core/errors.ts'
import { decodeValue, Snapshot } from '../../../core/stored-value.ts'
import { type Entry, type QueuedRecord, turnOf } from '../../../state/queue/chunk.ts'
import type { QueueCache } from '../../../state/queue/queue-cache.ts'
import type { AsyncStep } from '../../../topology/step.ts'
import { Attempt } from '../../calls/attempt.ts'
import type { KeyHistory } from '../../calls/breaker.ts'
import type { CallOutcome, Client, Gate, Request } from '../../calls/gate.ts'
import { type Finished, QueueStation, type QueueTask } from './queue-station.ts'

/** Calls stop while this many results wait for a step, as they do while no checkpoint can be made. */
const MOST_RESULTS = 4096
/** How many ready keys have their records loaded together. */
const LOAD_AHEAD = 256
/** A checkpoint is asked for once this share of `maxPending` waits for it. */
const FRESH_SHARE = 1 / 4

/** With more failing keys than this, the fault is not theirs. */
const FEW_KEYS = 32

/** Records that are called one at a time. It is in one of the caller's lists, or its first record is in flight. */
interface Lane extends KeyHistory {
  readonly entries: Entry[]
  /** Lower goes first. */
  turn: number
  readyAt: number
  /** Its last dead letter must be durable first, or a crash could bring that record back after a later one. */
  afterCut: number
}

interface Result extends Finished {
  readonly lane: Lane
}

interface Failure extends Omit<Result, 'make'> {
  readonly error: unknown
  readonly permanent: boolean
  readonly excused: boolean
}

/** One task's part of a `mapAsync` step. A record is called once it is durable, and leaves with its result's checkpoint. */
export class Caller extends QueueStation<AsyncStep> implements Client {
  readonly rank: number
  /** Whether it may start calls. */
  admitted = false
  /** The most memory that its tickets may take. */
  ticketBytes = Infinity
  inFlight = 0
  readonly #gate: Gate
  readonly #lanes = new Map<string, Lane>()
  readonly #ready = new TinyQueue<Lane>([], (a, b) => a.turn - b.turn)
  readonly #backingOff = new TinyQueue<Lane>([], (a, b) => a.entries[0].dueAt - b.entries[0].dueAt)
  /** Those whose last call failed. */
  readonly #failing = new Set<Lane>()
  #undurable: Lane[] = []
  readonly #results: Result[] = []
  #failures: Failure[] = []
  #pending = 0
  /** Records taken in since the last cut. */
  #fresh = 0
  #lastTurn = 0
  /** The next record to be called is not in memory. */
  #starved = false

  constructor(task: QueueTask, step: AsyncStep, queue: QueueCache, gate: Gate, rank: number) {
    super(task, step, queue)
    this.#gate = gate
    this.rank = rank
    const now = task.clock.now()
    for (const entry of queue.entries()) this.#join(entry, now)
    gate.join(this)
  }

  get room(): number {
    if (this.#pending > 0 && this.queue.ticketBytes >= this.ticketBytes) return 0
    let room = this.step.maxPending - this.#pending
    // What gathers behind a key that keeps failing must not crowd the others out, so only memory bounds it.
    if (this.#failing.size <= FEW_KEYS && this.#gate.state === 'closed')
      for (const { entries } of this.#failing) room += entries.length - 1
    return room
  }

  get dueAt(): number {
    if (this.hasOutcomes || this.#starved) return Number.NEGATIVE_INFINITY
    return this.#backingOff.peek()?.entries[0].dueAt ?? Infinity
  }

  get hasOutcomes(): boolean {
    return this.#results.length + this.#failures.length > 0
  }

  /** Calls wait for a checkpoint, or soon will. */
  get needsCheckpoint(): boolean {
    const idle = this.#undurable.length > 0 && this.#ready.length === 0 && this.admitted && this.#gate.hasRoom
    return idle || this.#fresh >= FRESH_SHARE * this.step.maxPending
  }

  accept(record: QueuedRecord, now: number): void {
    const { records, time } = this.placeAt(now)
    const lane = this.step.ordered ? record.key : null
    const ticket = { lane, records, time, untilRecords: 0, untilTime: 0, attempts: 0, dueAt: 0 }
    this.#fresh++
    this.#join(this.queue.add(ticket, record), now)
  }

  take(): Request | undefined {
    const lane = this.#ready.peek()
    if (!lane || !this.admitted || this.#results.length >= MOST_RESULTS || this.blocked) return undefined
    const [entry] = lane.entries
    const { record } = entry
    if (!record) {
      this.#starved = true
      return void this.task.wake()
    }
    this.#ready.pop()
    this.inFlight++
    const attempt = new Attempt(record.key, record.id, entry.attempts + 1)
    return {
      attempt,
      history: lane,
      readyAt: lane.readyAt,
      run: () => this.#call(record, attempt),
      end: (outcome, result, excused) => this.#end(lane, record, outcome, result, excused),
    }
  }

  async work(now: number): Promise<void> {
    const results = this.#results.slice(0, this.step.next.length > 0 ? this.pace.limit : Infinity)
    for (const { lane } of this.#results.splice(0, await this.pass(results))) {
      if (this.#failing.size > 0) this.#failing.delete(lane)
      this.#advance(lane, now)
    }
    const failures = this.#failures
    this.#failures = []
    for (const failure of failures) if (!this.#retry(failure, now)) await this.#abandon(failure, now)
    while ((this.#backingOff.peek()?.entries[0].dueAt ?? Infinity) <= now)
      this.#list(this.#backingOff.pop() as Lane, now)
    if (this.#starved) await this.#loadAhead()
    this.#gate.pump()
  }

  cut(): void {
    this.#fresh = 0
  }

  /** Call it once the queue has heard. */
  acknowledge(): void {
    const now = this.task.clock.now()
    const lanes = this.#undurable
    this.#undurable = []
    for (const lane of lanes) this.#list(lane, now)
    this.#gate.pump()
  }

  close(): void {
    this.#gate.leave(this)
  }

  #call({ text }: QueuedRecord, attempt: Attempt): Promise<unknown> {
    try {
      return Promise.resolve(this.step.call(decodeValue(text), attempt))
    } catch (error) {
      return Promise.reject(error)
    }
  }

  #end(lane: Lane, record: QueuedRecord, outcome: CallOutcome, result: unknown, excused: boolean): void {
    const [entry] = lane.entries
    this.inFlight--
    this.task.wake()
    if (outcome !== 'succeeded') {
      this.#failures.push({ lane, entry, record, error: result, permanent: outcome === 'refused', excused })
      return
    }
    try {
      // A later step may change its value and then throw, and the dead letter must hold the value as it was.
      const kept = Snapshot.of(this.step.next.length > 0 ? result : null)
      this.#results.push({ lane, entry, record, make: () => kept.read() })
    } catch (error) {
      this.#failures.push({ lane, entry, record, error, permanent: true, excused })
    }
  }

  #join(entry: Entry, now: number): void {
    this.#pending++
    const known = entry.lane === null ? undefined : this.#lanes.get(entry.lane)
    if (known) return void known.entries.push(entry)
    const turn = turnOf(entry)
    const lane = { entries: [entry], turn, readyAt: now, afterCut: 0, successesAtFailure: undefined, suspect: false }
    if (entry.lane !== null) this.#lanes.set(entry.lane, lane)
    if (entry.attempts > 0) this.#failing.add(lane)
    this.#list(lane, now)
  }

  /** The lane's first record has left. */
  #advance(lane: Lane, now: number): void {
    const { lane: key } = lane.entries.shift() as Entry
    this.#pending--
    if (lane.entries.length > 0) {
      lane.turn = turnOf(lane.entries[0])
      this.#list(lane, now)
      return
    }
    if (key !== null) this.#lanes.delete(key)
    if (this.#failing.size > 0) this.#failing.delete(lane)
  }

  #list(lane: Lane, now: number): void {
    const [{ chunk, dueAt }] = lane.entries
    if (Math.max(chunk.firstCut, lane.afterCut) > this.queue.durableCut) this.#undurable.push(lane)
    else if (dueAt > now) this.#backingOff.push(lane)
    else {
      lane.readyAt = now
      this.#ready.push(lane)
    }
  }

  /** Returns false if the record is to be given up. */
  #retry({ lane, entry, record, permanent, excused }: Failure, now: number): boolean {
    const { attempts, backoff } = this.step.via.retry
    if (!permanent) this.#failing.add(lane)
    if (permanent || (!excused && entry.attempts + 1 >= attempts)) return false
    if (excused) {
      // It goes to the back, so that the next trial call is another key's.
      this.#lastTurn = Math.max(this.#lastTurn + 1, this.queue.lastTurn)
      lane.turn = this.#lastTurn
    } else {
      entry.attempts++
      this.queue.touch(entry.chunk)
    }
    const [first, longest] = backoff
    const jitter = crc32(`${record.id} ${now}`) / 2 ** 33
    entry.dueAt = now + Math.ceil(Math.min(longest, first * 2 ** Math.max(0, entry.attempts - 1)) * (1 - jitter))
    this.#list(lane, now)
    return true
  }

  /** If its dead letter holds the key, the rest of the lane is parked behind it, so that a redrive keeps the order. */
  async #abandon({ lane, entry, record, error, permanent }: Failure, now: number): Promise<void> {
    const message = `All ${this.step.via.retry.attempts} attempts failed, the last with: ${messageOf(error)}`
    const refusal = error instanceof MillraceError ? error : new MillraceError('CALL_REFUSED', messageOf(error))
    if (this.giveUp(entry, record, permanent ? refusal : new MillraceError('CALL_FAILED', message))) {
      for (const later of lane.entries.splice(1)) {
        if (!later.record && this.queue.want(later)) await this.task.load()
        this.giveUp(later, later.record as QueuedRecord, refusal)
        this.#pending--
      }
    }
    lane.afterCut = this.queue.nextCut
    this.#advance(lane, now)
  }

  async #loadAhead(): Promise<void> {
    const next: Lane[] = []
    while (next.length < LOAD_AHEAD && this.#ready.length > 0) next.push(this.#ready.pop() as Lane)
    for (const lane of next) {
      this.queue.want(lane.entries[0])
      this.#ready.push(lane)
    }
    await this.task.load()
    this.#starved = false
  }
}
