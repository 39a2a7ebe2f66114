import { type Clock, sleep } from '../../core/clock.ts'
import { ConfigError } from '../../core/errors.ts'
import type { Partitioner } from '../../core/partitioner.ts'
import type { Backend } from '../../state/backend.ts'
import type { IdHasher } from '../../state/ledger/id-hasher.ts'
import type { TaskId } from '../../state/task-id.ts'
import type { Stage } from '../../topology/stage.ts'
import { keyBytes, type Placement, place } from '../placement.ts'
import { readSetting } from '../setup/settings.ts'
import { partitionerSetting } from '../setup/stage-layout.ts'
import type { Transport } from '../transport.ts'

const POLL_MS = 100
/** Outlasts a takeover after a crash. */
const PATIENCE_MS = 30_000

/** An app's servers. That is enough for what works without the topology. */
export interface Servers {
  readonly app: string
  readonly backend: Backend
  readonly transport: Transport | undefined
  readonly clock: Clock
  /** Lets the tasks do what they have been asked. A live app has only to wait. */
  awaitCommands?(): Promise<void>
  /** Has the instances report their keys. A live app's do so by themselves. */
  shareTraffic?(): Promise<void>
}

export interface PlacedStage {
  readonly stage: Stage
  readonly placement: Placement
}

export interface AdminHost extends Servers {
  readonly hasher: IdHasher
  readonly stages: readonly PlacedStage[]
}

export function kafkaOf({ transport }: Servers): Transport {
  if (transport) return transport
  throw new ConfigError('BAD_OPTION', 'This needs Kafka. Give connectAdmin() the "kafka" option.')
}

export function stageWith({ stages }: AdminHost, what: string, test: (stage: Stage) => boolean): PlacedStage {
  const found = stages.find(({ stage }) => test(stage))
  if (!found) throw new ConfigError('NOT_IN_TOPOLOGY', `The topology has no ${what}.`)
  return found
}

export async function ownerOf({ backend }: Servers, { stage, placement }: PlacedStage, key: string): Promise<TaskId> {
  placement.partitioner ??= await readSetting<Partitioner>(backend, partitionerSetting(stage.name))
  return { stage: stage.name, partition: place(placement, keyBytes(placement, key)) }
}

/** Waits while the tasks bring `left` down. Returns false if they stop before it is 0. */
export async function awaitTasks({ clock, awaitCommands }: Servers, left: () => Promise<number>): Promise<boolean> {
  for (let least = Infinity, movedAt = 0; ; await sleep(clock, POLL_MS)) {
    await awaitCommands?.()
    const count = await left()
    if (count === 0 || awaitCommands) return count === 0
    if (count < least) [least, movedAt] = [count, clock.now()]
    if (clock.now() - movedAt >= PATIENCE_MS) return false
  }
}
