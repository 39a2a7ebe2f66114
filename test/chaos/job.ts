/** The warehouse job as the run deploys it. */
export const APP = 'warehouse'
export const PARTITIONS = 6
export const WINDOWS = { idleMs: 2000, maxWaitMs: 6000, maxSize: 40 } as const

export const TOPICS = {
  requests: 'transfer-requests',
  repartition: 'warehouse.by-warehouse.repartition',
  batches: 'transfer-batches',
  amendments: 'transfer-amendments',
  deadLetters: 'transfer-dead-letters',
} as const

/** Begins the key of each request that the job must refuse, and of no other. */
export const BAD_KEY_PREFIX = 'bad-'
