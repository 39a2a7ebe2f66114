import type { Orders } from './input/orders.ts'

/** Their input has event times of its own. */
export const EVENT_TIME_JOBS = ['windowed-count', 'table-join', 'stream-join'] as const
export type Job =
  'warehouse' | 'count' | 'filter' | 'upsert' | 'in-order' | 'calls' | 'attribution' | (typeof EVENT_TIME_JOBS)[number]

export interface Workload {
  readonly job: Job
  /** The input's key is the one that the job groups by. Otherwise the job must repartition. */
  readonly keyed: boolean
  readonly maxSize: number
  readonly maxWait: `${number}${'s' | 'm'}`
  readonly partitions: number
  /** How many events are timed. */
  readonly events: number
  /** How many events an earlier owner has processed before those. */
  readonly history: number
  readonly orders: Orders
  /** Of the calls job. */
  readonly concurrency?: number
  /** What every call of `BAD_KEY` does. */
  readonly badKey?: (typeof MISBEHAVIOURS)[number]
}

export interface Preset extends Pick<Workload, 'job' | 'keyed' | 'maxSize' | 'events'> {
  readonly keys: number
  readonly hotShare: number
  readonly partitions?: number
}

const warehouse: Preset = { job: 'warehouse', keyed: true, maxSize: 500, events: 3_000_000, keys: 200, hotShare: 0 }

/** Each has enough events to keep the fastest contender busy for several seconds after its warm-up. */
export const WORKLOADS = {
  warehouse,
  repartition: { ...warehouse, keyed: false },
  skewed: { ...warehouse, hotShare: 0.9 },
  'many-warehouses': { ...warehouse, keys: 20_000, maxSize: 25 },
  count: { ...warehouse, job: 'count', keys: 10_000, events: 15_000_000 },
  'count-large': { ...warehouse, job: 'count', keys: 5_000_000, events: 5_000_000 },
  filter: { ...warehouse, job: 'filter', events: 15_000_000 },
  'windowed-count': { ...warehouse, job: 'windowed-count', keys: 10_000, events: 6_000_000 },
  'table-join': { ...warehouse, job: 'table-join', keys: 10_000, events: 6_000_000 },
  'stream-join': { ...warehouse, job: 'stream-join', keys: 10_000, events: 2_000_000 },
  upsert: { ...warehouse, job: 'upsert', keys: 20_000, events: 1_200_000 },
  // Each event is a row of its own. A refused row that a newer version follows may be dropped as stale instead.
  refused: { ...warehouse, job: 'upsert', keys: 2 ** 30, events: 800_000 },
  'in-order': { ...warehouse, job: 'in-order', keys: 20_000, events: 1_000_000 },
  calls: { ...warehouse, job: 'calls', keys: 1000, partitions: 1, events: 1_200_000 },
  'bad-key': { ...warehouse, job: 'calls', keys: 1000, partitions: 1, events: 1_200_000 },
  attribution: { ...warehouse, job: 'attribution', hotShare: 0.5, events: 400_000 },
} as const satisfies Record<string, Preset>

export type WorkloadName = keyof typeof WORKLOADS

export const BAD_KEY = 'WH-0'
export const MISBEHAVIOURS = ['fails', 'hangs'] as const

const CALL_TIMES = 6
export const MEAN_CALL_MS = (CALL_TIMES - 1) / 2

/** From 0 to 5. */
export function callMs(order: number): number {
  return order % CALL_TIMES
}
