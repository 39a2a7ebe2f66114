import type { Placement } from '../../placement.ts'
import type { StageOutline } from '../../setup/outline.ts'
import type { AdminHost } from '../admin-host.ts'
import type { HeldTask, StoppedApp } from '../stopped-app.ts'

/** A stage on its way to more partitions. Each part of the work can be run again after a crash. */
export interface Move {
  readonly host: AdminHost
  readonly stage: StageOutline
  readonly held: StoppedApp
  /** By partition, the new ones included. */
  readonly tasks: readonly HeldTask[]
  readonly before: Placement
  readonly after: Placement
  ownerOf(key: string): HeldTask
}

/** Counts this much as added, and makes a checkpoint if that is enough for one. */
export async function commitIfGrown({ held, tasks }: Move, bytes: number): Promise<void> {
  if (held.grown(bytes)) await held.commit(tasks)
}
