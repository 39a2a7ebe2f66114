import { join } from 'node:path'
import type { Job } from '../workloads.ts'

export const ROOT = join(import.meta.dirname, '..', '..')

export const CONTENDERS = [
  'millrace',
  'kafka-streams',
  'parallel-consumer',
  'hand-written',
  'hand-written-100',
] as const
export type ContenderName = (typeof CONTENDERS)[number]

/** One contender on one setting. All are configured through the variables that `Run` sets. */
export interface Contender {
  readonly name: ContenderName
  readonly label: string
  readonly processes: number
  /** Input that is not keyed by warehouse passes through a second topic. */
  readonly repartitions: boolean
  /** A slow contender gets no more than this prefix of the input. */
  readonly maxEvents?: number
  /** For `env`: any further variables as `NAME=value`, then the program and its arguments. */
  command(job: Job, timed: boolean): string[]
}
