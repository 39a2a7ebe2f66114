import { RecordError } from '../../../core/errors.ts'
import { decodeValue } from '../../../core/stored-value.ts'
import type { Entry, Position, QueuedRecord } from '../../../state/queue/chunk.ts'
import type { AfterStep } from '../../../topology/step.ts'
import { TICK_MS } from '../schedule.ts'
import { oldestOf, QueueStation } from './queue-station.ts'

/** After a takeover or a pause, the leader gets this long to catch up before anything times out. */
const GRACE_MS = 10_000
/** Stream time is never this low. */
const ANY_TIME = -2
const EVERYTHING: Position = { records: Infinity, time: Infinity }

/** One task's part of an `after` step. */
export class Follower extends QueueStation<AfterStep> {
  readonly room = Infinity
  /** The stations that the leader's records pass through. */
  leaders: readonly QueueStation[] = []
  /** Undefined while the task is shed. */
  resumedAt: number | undefined

  get dueAt(): number {
    const { first } = this.queue
    if (!first || this.resumedAt === undefined || this.blocked) return Infinity
    return isBehind(first, this.#leaderAt()) ? Number.NEGATIVE_INFINITY : this.#timeoutAt(first)
  }

  /** When only the knowledge that no input has come will keep its first record waiting. */
  get heldAt(): number {
    const waits = this.queue.first && !this.#isQuiet && this.step.quietMs > 0 && !oldestOf(this.leaders)
    return waits ? this.#quietAt : Infinity
  }

  accept(record: QueuedRecord, now: number): void {
    const { gapRecords, gapMs, maxWaitMs } = this.step
    const { records, time } = this.placeAt(now)
    const untilRecords = this.task.schedule.records + gapRecords
    const untilTime = gapMs === undefined ? ANY_TIME : Math.min(record.timestamp, now) + gapMs
    this.queue.add({ lane: null, records, time, untilRecords, untilTime, attempts: 0, dueAt: now + maxWaitMs }, record)
  }

  /** Takes a run of records that may go on, or else a run that have timed out. */
  async work(now: number): Promise<void> {
    const leaderAt = this.#leaderAt()
    const late = !isBehind(this.queue.first as Entry, leaderAt)
    const due: Entry[] = []
    for (const entry of this.queue.entries()) {
      const alike = isBehind(entry, leaderAt) ? !late : late && this.#timeoutAt(entry) <= now
      if (!alike || due.length === this.pace.limit || !this.queue.want(entry)) break
      due.push(entry)
    }
    await this.task.load()
    const left = late && this.step.onTimeout === 'dead-letter' ? this.#deadLetter(due) : await this.#release(due)
    if (late) this.count('timed-out', left)
    // Later followers will ask for its first record.
    await this.task.load()
  }

  get #quietAt(): number {
    return this.task.schedule.lastInputAt + this.step.quietMs + TICK_MS
  }

  get #isQuiet(): boolean {
    return this.task.schedule.caughtUpThrough >= this.#quietAt
  }

  /** The leader has finished all that came before this. */
  #leaderAt(): Position {
    const { records, time } = this.task.schedule
    return (
      oldestOf(this.leaders) ??
      (this.#isQuiet ? EVERYTHING : { records: records + 1, time: Math.min(time, this.task.clock.now()) })
    )
  }

  #timeoutAt({ dueAt }: Entry): number {
    return Math.max(dueAt, (this.resumedAt ?? Infinity) + Math.min(GRACE_MS, this.step.maxWaitMs)) + TICK_MS
  }

  #release(entries: readonly Entry[]): Promise<number> {
    return this.pass(
      entries.map((entry) => {
        const record = entry.record as QueuedRecord
        return { entry, record, make: () => decodeValue(record.text) }
      }),
    )
  }

  #deadLetter(entries: readonly Entry[]): number {
    const { leader, maxWaitMs } = this.step
    const error = new RecordError('LEADER_TIMEOUT', `Step "${leader}" had not got far enough after ${maxWaitMs} ms.`)
    for (const entry of entries) this.giveUp(entry, entry.record as QueuedRecord, error)
    return entries.length
  }
}

function isBehind({ untilRecords, untilTime }: Entry, { records, time }: Position): boolean {
  return records > untilRecords && time > untilTime
}
