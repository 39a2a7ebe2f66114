import { type Clock, sleep } from '../../core/clock.ts'
import { ConfigError, UnavailableError } from '../../core/errors.ts'
import type { Backend, NewCommand } from '../../state/backend.ts'
import type { IdHasher } from '../../state/ledger/id-hasher.ts'
import type { Stage } from '../../topology/stage.ts'
import type { Host } from '../instance/host.ts'
import { readIdentity } from '../setup/identity.ts'
import { outlineOf, readOutline, type StageOutline } from '../setup/outline.ts'
import type { Transport } from '../transport.ts'

const POLL_MS = 100
const SLOW_MS = 5000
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

/** Waits while the tasks bring `left` down. Returns false if they stop before it is 0. */
export async function awaitTasks(
  { clock, awaitCommands, onProgress }: Servers,
  left: () => Promise<number>,
): Promise<boolean> {
  for (let least = Infinity, movedAt = 0; ; await sleep(clock, POLL_MS)) {
    await awaitCommands?.()
    const count = await left()
    if (count === 0 || awaitCommands) return count === 0
    if (clock.now() - movedAt > SLOW_MS && count === least) onProgress?.(`Waiting for the app: ${count} left`)
    if (count < least) [least, movedAt] = [count, clock.now()]
    if (clock.now() - movedAt >= PATIENCE_MS) return false
  }
}

/** Resolves once the tasks have carried them out durably. */
export async function sendCommands(
  servers: Servers,
  commands: readonly NewCommand[],
  code = 'COMMAND_WAITING',
): Promise<void> {
  const { backend } = servers
  const ids: number[] = []
  for (const command of commands) ids.push(await backend.addCommand(command))
  const left = async (): Promise<number> => (await backend.readCommands()).filter(({ id }) => ids.includes(id)).length
  if (await awaitTasks(servers, left)) return
  throw new UnavailableError(code, 'The task is not running. The command is stored, and is carried out when it is.')
}
