import type { Clock } from '../../../core/clock.ts'
import { decodeValue } from '../../../core/stored-value.ts'
import type { Entry, Position, QueuedRecord } from '../../../state/queue/chunk.ts'
import type { QueueCache } from '../../../state/queue/queue-cache.ts'
import type { QueueStep } from '../../../topology/step.ts'
import { Pace, type Spent } from '../pace.ts'
import type { Schedule } from '../schedule.ts'
import { type CountKind, countName } from '../tally.ts'
import type { Rejection, Release } from '../unit.ts'

/** What the steps that keep a queue need of their task. */
export interface QueueTask {
  readonly clock: Clock
  readonly schedule: Schedule
  /** Returns how many were run. The rest have left no trace. */
  release(releases: readonly Release[]): Promise<Spent & { readonly units: number }>
  /** Returns whether the key's later records must now wait behind it. */
  reject(rejection: Rejection): boolean
  count(name: string, count: number): void
  load(): Promise<unknown> | undefined
  wake(): void
}

/** A waiting record that is ready to go on, as this value. */
export interface Finished {
  readonly entry: Entry
  readonly record: QueuedRecord
  make(): unknown
}

/** The oldest record that any of these steps has yet to finish. */
export function oldestOf(stations: readonly QueueStation[]): Position | undefined {
  let oldest: Position | undefined
  for (const { queue } of stations) {
    const { first } = queue
    if (first && !(oldest && oldest.records <= first.records)) oldest = first
  }
  return oldest
}

/** One task's part of a step that keeps records in a queue. */
export abstract class QueueStation<Step extends QueueStep = QueueStep> {
  readonly step: Step
  readonly queue: QueueCache
  /** The stations whose records reach this one, and those that its records reach. */
  earlier: readonly QueueStation[] = []
  later: readonly QueueStation[] = []
  protected readonly task: QueueTask
  protected readonly pace = new Pace(64, 4096)

  constructor(task: QueueTask, step: Step, queue: QueueCache) {
    this.task = task
    this.step = step
    this.queue = queue
  }

  /** How many more records it will take. One unit of work may overshoot. */
  abstract get room(): number
  /** When it next needs a step. */
  abstract get dueAt(): number
  abstract accept(record: QueuedRecord, now: number): void
  abstract work(now: number): Promise<void>

  protected get blocked(): boolean {
    return this.later.some(({ room }) => room <= 0)
  }

  /**
   * A record that has waited in an earlier step may have overtaken others there. It takes the place of the oldest,
   * so that places never fall along the queue.
   */
  protected placeAt(now: number): Position {
    const { records, time } = this.task.schedule
    // One record from a fast clock must not close every gap.
    return oldestOf(this.earlier) ?? { records, time: Math.min(time, now) }
  }

  protected count(kind: CountKind, count: number): void {
    this.task.count(countName(kind, this.step.name), count)
  }

  /** Runs the later steps, and returns how many of the records have left. */
  protected async pass(finished: readonly Finished[]): Promise<number> {
    const { name: step, next } = this.step
    let passed = finished.length
    if (next.length > 0 && passed > 0) {
      const ran = await this.task.release(
        finished.map(({ record: { key, timestamp, headers }, make }) => ({
          kind: 'release',
          step,
          key,
          make,
          from: { timestamp, headers },
        })),
      )
      this.pace.record(passed, ran)
      passed = ran.units
    }
    for (let at = 0; at < passed; at++) this.queue.finish(finished[at].entry)
    this.count('passed', passed)
    this.count('waiting', -passed)
    return passed
  }

  /** Returns whether the key's later records must now wait behind it. */
  protected giveUp(
    entry: Entry,
    { id, key, timestamp, headers, redrives, text }: QueuedRecord,
    error: unknown,
  ): boolean {
    const record = { value: decodeValue(text), timestamp, headers, attempts: redrives }
    this.queue.finish(entry)
    this.count('waiting', -1)
    return this.task.reject({ kind: 'reject', step: this.step.name, key, record, error, call: id || undefined })
  }
}
