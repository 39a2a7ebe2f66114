import type { AgeMetric, RecordedMetric } from '../metric.ts'

export const batchesSealed: RecordedMetric = {
  kind: 'counter',
  name: 'batches_total',
  help: 'Batches sealed.',
  label: 'reason',
}

export const batchSize: RecordedMetric = {
  kind: 'histogram',
  name: 'batch_size',
  help: 'Items in a sealed batch.',
  buckets: [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 10_000],
}

export const batchOverdue: AgeMetric = {
  kind: 'age',
  name: 'batch_overdue_seconds',
  help: 'How far the oldest open batch on this instance is past its maxWait, or 0.',
  punctuator: 'max-wait',
  leadMs: 0,
}

export function oldestPending(maxWaitMs: number): AgeMetric {
  return {
    kind: 'age',
    name: 'batch_oldest_pending_age_seconds',
    help: 'Age of the oldest open batch on this instance, or 0.',
    punctuator: 'max-wait',
    leadMs: maxWaitMs,
  }
}
