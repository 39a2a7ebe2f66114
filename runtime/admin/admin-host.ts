import type { Clock } from '../../core/clock.ts'
import { ConfigError } from '../../core/errors.ts'
import type { Backend } from '../../state/backend.ts'
import type { IdHasher } from '../../state/ledger/id-hasher.ts'
import type { Stage } from '../../topology/stage.ts'
import type { Host } from '../instance/host.ts'
import { readIdentity } from '../setup/identity.ts'
import { outlineOf, readOutline, type StageOutline } from '../setup/outline.ts'
import type { Transport } from '../transport.ts'

/** An app's servers. That is enough for what works without the topology. */
export interface Servers {
  readonly app: string
  readonly backend: Backend
  readonly transport: Transport | undefined
  readonly clock: Clock
  /** Lets the tasks do what they have been asked. A live app has only to wait. */
  awaitCommands?(): Promise<void>
  /** Has the instances report their keys and their tasks. A live app's do so by themselves. */
  awaitReports?(): Promise<void>
  /** Hears how long work is getting on. Empty text ends that. */
  onProgress?(text: string): void
}

export interface AdminHost extends Servers {
  readonly hasher: IdHasher
  readonly outline: readonly StageOutline[]
  /** The topology's own, where its code is at hand. */
  readonly stages?: readonly Stage[]
  readonly offline?: boolean
}

export function adminHostOf({ plan, backend, transport, clock, offline }: Host): AdminHost {
  const stages = [...plan.stages.values()].map(({ stage }) => stage)
  return { app: plan.app, hasher: plan.hasher, outline: outlineOf(plan), stages, backend, transport, clock, offline }
}

/** For a process that is no instance: the app as it was started last. */
export async function readAdminHost(servers: Servers, stages?: readonly Stage[]): Promise<AdminHost> {
  const { app, backend } = servers
  const { hasher } = await readIdentity(backend, app)
  await backend.attach()
  return { ...servers, hasher, outline: await readOutline(backend, app), stages }
}

export function kafkaOf({ transport }: Servers): Transport {
  if (transport) return transport
  throw new ConfigError('BAD_OPTION', 'This needs Kafka. Give connectAdmin() the "kafka" option.')
}
