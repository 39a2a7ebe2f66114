import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { MAX_NAME_LENGTH } from '../../core/limits.ts'
import { callback, checkOptions, identifier } from '../../core/options.ts'
import {
  type Duration,
  durationOption,
  type Retention,
  retentionOption,
  type Size,
  sizeOption,
} from '../../core/units.ts'

export interface BatchOptions<V> {
  /** Seals a batch once more than this has passed since its last change, and the input has caught up. */
  readonly idle?: Duration
  /** Seals a batch once more than this has passed since its first item. */
  readonly maxWait: Duration
  /** Seals a batch as soon as it holds this many items. 10,000 by default. */
  readonly maxSize?: number
  /** A bound on the batch's size. By default, what the topics after this step accept, less 10% without `sizeOf`. */
  readonly maxBytes?: Size
  /**
   * The bytes that later steps will make of these items. By default, their total size as JSON. It is called only when
   * that total nears `maxBytes`, so one more item must never add more than its own size as JSON.
   */
  readonly sizeOf?: (items: readonly V[], key: string) => number
  /** An item's identity within its key. Without it, every record is a new item. */
  readonly id?: (value: V) => string | number
  /** The higher version wins. Where either side has none, the later record does. */
  readonly version?: (value: V) => number | null | undefined
  /** Such a record takes its item out of the open batch. */
  readonly cancels?: (value: V) => boolean
  /** Whether two records that versions cannot tell apart are duplicates. Deep equality by default. */
  readonly same?: (a: V, b: V) => boolean
  /** How long ids and sealed batches are remembered. `90d` by default. */
  readonly retention?: Retention
}

export interface BatchSettings<V> extends Pick<BatchOptions<V>, 'id' | 'version' | 'cancels' | 'sizeOf'> {
  readonly idleMs: number
  readonly maxWaitMs: number
  readonly maxSize: number
  readonly maxBytes: number | undefined
  readonly same: (a: V, b: V) => boolean
  readonly retention: Retention
  readonly dropsAmendments: boolean
}

const LONGEST_NAME = MAX_NAME_LENGTH - '-sealed'.length
const DEFAULT_RETENTION = '90d'
const NEED_ID = ['version', 'cancels', 'same', 'amendments'] as const

const batchOptions = z
  .strictObject({
    name: identifier.max(LONGEST_NAME),
    idle: durationOption.optional(),
    maxWait: durationOption,
    maxSize: z.int().min(1).max(1_000_000).default(10_000),
    maxBytes: sizeOption('1KiB').optional(),
    sizeOf: callback.optional(),
    id: callback.optional(),
    version: callback.optional(),
    cancels: callback.optional(),
    same: callback.optional(),
    retention: retentionOption.prefault(DEFAULT_RETENTION),
    amendments: z.union([z.literal('drop'), callback], 'must be "drop" or a function').optional(),
  })
  .refine((options) => options.id || NEED_ID.every((name) => !options[name]), {
    path: ['id'],
    message: `${NEED_ID.join(', ')} need it`,
  })
  .refine(({ retention, maxWait }) => retention > maxWait, {
    path: ['retention'],
    message: `must be longer than maxWait (it is ${DEFAULT_RETENTION} by default)`,
  })

export function batchSettings<V>(name: string, options: BatchOptions<V>): BatchSettings<V> {
  const checked = checkOptions(`Step "${name}"`, batchOptions, { ...options, name })
  const { id, version, cancels, sizeOf, same = isDeepStrictEqual, retention = DEFAULT_RETENTION } = options
  return {
    idleMs: checked.idle ?? Number.POSITIVE_INFINITY,
    maxWaitMs: checked.maxWait,
    maxSize: checked.maxSize,
    maxBytes: checked.maxBytes,
    id,
    version,
    cancels,
    sizeOf,
    same,
    retention,
    dropsAmendments: checked.amendments === 'drop',
  }
}
