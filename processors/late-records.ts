import type { RecordedMetric } from './metric.ts'

export const LATE_RECORDS: RecordedMetric = {
  kind: 'counter',
  name: 'late_records_total',
  help: 'Records that came after their window had closed, once for each such window',
}

/** The outlet for such records, and the reason for which they are dropped. */
export const LATE = 'late'
