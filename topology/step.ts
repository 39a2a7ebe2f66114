import type { Spreading } from '../core/spreader.ts'
import type { SqlTable } from '../core/sql-table.ts'
import type { Topic } from '../core/topic.ts'
import type { After } from '../processors/async/after.ts'
import type { MapAsync } from '../processors/async/map-async.ts'
import type { BatchOptions } from '../processors/batch/batch-options.ts'
import type { OfRecord, Operator } from '../processors/operator.ts'
import type { AnyProcessor } from '../processors/processor.ts'
import type { QueueStore } from '../state/stores.ts'

/** From the mildest to the strictest. */
export const ERROR_POLICIES = ['dead-letter', 'hold-key', 'stop'] as const
export type ErrorPolicy = (typeof ERROR_POLICIES)[number]

/** From the lowest to the highest. */
export const PRIORITIES = ['low', 'normal', 'critical'] as const
export type Priority = (typeof PRIORITIES)[number]

/** The kinds of step that keep a topic's last values. */
export const TOPIC_TABLES = ['table', 'globalTable']

/** The outlet of a step that has only one, and a processor's main one. No named outlet is empty. */
export const MAIN_OUTLET = ''

export interface Edge {
  readonly outlet: string
  readonly step: Step
}

interface Linked {
  /** Unique in the topology. Only the names that users give identify state. */
  readonly name: string
  /** The DSL method that made the step. */
  readonly kind: string
  readonly next: readonly Edge[]
  /** It is of use with nothing after it. */
  readonly mayEnd?: boolean
}

export interface SourceStep extends Linked {
  readonly role: 'source'
  /** An internal topic is named for its `groupBy` alone. The runtime adds the app's name. */
  readonly topic: Topic<unknown>
  readonly internal: boolean
  readonly maxBytes: number
  readonly requireStart: boolean
  readonly onError?: ErrorPolicy
  /** An internal topic has none of its own. */
  readonly priority?: Priority
  readonly timestamp?: OfRecord<unknown>
  /** It holds a table, so it is read from its start, and may have tombstones. */
  readonly table?: boolean
  /** Of an internal topic, where the user chose a number. */
  readonly partitions?: number
}

export interface SinkStep extends Linked {
  readonly role: 'sink'
  readonly topic: Topic<unknown>
  readonly internal: boolean
  /** Of a `repartition`. */
  readonly hot?: Spreading
}

export interface TableStep extends Linked {
  readonly role: 'table'
  readonly table: SqlTable
}

export interface OperatorStep extends Linked {
  readonly role: 'operator'
  readonly operator: Operator
  /** It may pass on several records for one. */
  readonly fansOut?: boolean
}

/** Holds each record to the partition that its key belongs in. */
export interface KeyCheckStep extends Linked {
  readonly role: 'key-check'
  readonly keyOf: OfRecord<string | number> | undefined
  /** For a join in which a record with no key gives a result alone. */
  readonly passesNull?: boolean
}

export interface ProcessorStep extends Linked {
  readonly role: 'processor'
  readonly processor: AnyProcessor
  /** Of a `batch`, so that `replay` can try others. */
  readonly batchOptions?: BatchOptions<unknown>
}

interface Queued extends Linked {
  readonly role: 'queue'
  readonly store: QueueStore
}

export interface AsyncStep extends Queued, MapAsync {
  readonly kind: 'mapAsync'
}

export interface AfterStep extends Queued, After {
  readonly kind: 'after'
}

/** It keeps records in a queue, and each goes on as a unit of work of its own. */
export type QueueStep = AsyncStep | AfterStep

export type Step = SourceStep | SinkStep | TableStep | OperatorStep | KeyCheckStep | ProcessorStep | QueueStep

/** The name under which a keyed punctuator's deadlines are stored. */
export function deadlinesName(step: string, punctuator: string): string {
  return `${step}.${punctuator}`
}

/** The step and all that follow it in its stage, each once. */
export function reachableFrom(first: Step): Step[] {
  const found = new Set([first])
  for (const { next } of found) for (const { step } of next) found.add(step)
  return [...found]
}
