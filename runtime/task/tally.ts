import type { RecordedMetric } from '../../processors/metric.ts'

export type CountKind = 'read' | 'written' | 'dropped' | 'dead-lettered'

/** By `countName`. */
export type Counts = Readonly<Record<string, number>>

export interface Measurement {
  readonly metric: RecordedMetric
  readonly step: string
  readonly label: string
  readonly value: number
}

/** The subject is a topic for reads and writes, else a step, which comes with a reason. None has a space. */
export function countName(kind: CountKind, subject: string, reason?: string): string {
  return reason === undefined ? `${kind} ${subject}` : `${kind} ${subject} ${reason}`
}

export function parseCountName(name: string): { kind: CountKind; subject: string; reason: string } {
  const [kind, subject, reason = ''] = name.split(' ')
  return { kind: kind as CountKind, subject, reason }
}

/** Totals by subject for reads and writes, else by reason. */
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
    if (count > 0) this.counts.set(name, (this.counts.get(name) ?? 0) + count)
  }
}
