import type { RecordedMetric } from '../../processors/metric.ts'

/** Of a topic's offsets, `gaps` held no record, and `moved` were jumped over: back or forth, or to the start. */
type TopicCount = 'read' | 'written' | 'gaps' | 'moved' | 'skipped'
/** `waiting` and `parked` also fall. */
type StepCount = 'in' | 'passed' | 'dropped' | 'dead-lettered' | 'waiting' | 'parked' | 'redriven' | 'timed-out'
export type CountKind = TopicCount | StepCount

/** The dead letters and parked records that were added to MySQL. */
export const LETTERS_STORED = 'stored letters'

/** By `countName`. */
export type Counts = Readonly<Record<string, number>>

export interface Measurement {
  readonly metric: RecordedMetric
  readonly step: string
  readonly label: string
  readonly value: number
}

/** Drops and dead letters come with a reason. None has a space. */
export function countName(kind: CountKind, subject: string, reason?: string): string {
  return reason === undefined ? `${kind} ${subject}` : `${kind} ${subject} ${reason}`
}

export function parseCountName(name: string): { kind: CountKind; subject: string; reason: string } {
  const [kind, subject, reason = ''] = name.split(' ')
  return { kind: kind as CountKind, subject, reason }
}

/** By reason where there is one, else by subject. */
export function totalsOf(counts: Iterable<readonly [string, number]>, wanted: CountKind): Record<string, number> {
  const totals = new Map<string, number>()
  for (const [name, count] of counts) {
    const { kind, subject, reason } = parseCountName(name)
    if (kind === wanted) totals.set(reason || subject, (totals.get(reason || subject) ?? 0) + count)
  }
  return Object.fromEntries(totals)
}

/** What a task has done since its last checkpoint. */
export class Tally {
  readonly counts = new Map<string, number>()
  readonly measurements: Measurement[] = []

  add(name: string, count: number): void {
    if (count !== 0) this.counts.set(name, (this.counts.get(name) ?? 0) + count)
  }
}
