import { z } from 'zod'
import { checkOptions } from '../../core/options.ts'
import type { TablePart } from '../../state/backend.ts'
import { isTopology, type Topology } from '../../topology/topology.ts'
import { type AppOptions, appOptions } from '../app-options.ts'
import { appName } from '../setup/make-plan.ts'
import { type Admin, createAdmin } from './admin.ts'
import { type AdminHost, readAdminHost } from './admin-host.ts'
import type { Change, ChangeOptions } from './change.ts'
import { connectServers } from './connect-servers.ts'
import { type PruneOptions, prune, readParts } from './disk.ts'
import { type RepartitionStageOptions, repartition } from './repartition/repartition.ts'
import { dropState, renameState } from './reshape-state.ts'
import { rewind } from './rewind.ts'
import type { Rewind, RewindOptions } from './rewind-plan.ts'

/** The app's own options will do: it reads `mysql`, `namespace` and `logger`. What reads offsets or needs the app stopped also needs `kafka`. */
export type ConnectOptions = Partial<AppOptions> & Pick<AppOptions, 'mysql'>

export interface ConnectedAdmin extends Admin, AsyncDisposable {
  /** Moves the app's input back. No instance may be running. */
  rewind(options: RewindOptions): Promise<Rewind>
  /** Moves a grouped stage to more partitions. No instance may be running. */
  repartition(options: RepartitionStageOptions): Promise<Change>
  /** Renames a store, or a step with all its state. No instance may be running. */
  renameState(from: string, to: string, options?: ChangeOptions): Promise<Change>
  /** Removes stores that the topology no longer has. No instance may be running. */
  dropState(names: readonly string[], options?: ChangeOptions): Promise<Change>
  /** What takes the space in MySQL. */
  partitions(): Promise<TablePart[]>
  prune(options?: PruneOptions): Promise<Change>
  close(): Promise<void>
}

/** For how long it goes by what it has read of the app, which a deploy may change. */
const FRESH_MS = 1000

const connectOptions = appOptions.partial({ kafka: true }).extend({
  topology: z.custom(isTopology, 'must come from topology()'),
})

/** An app's `admin` for any process. The app must have started once, and need not be running. */
export async function connectAdmin(topology: Topology, options: ConnectOptions): Promise<ConnectedAdmin> {
  const { mysql, kafka, namespace } = checkOptions('connectAdmin()', connectOptions, { ...options, topology })
  const servers = await connectServers(appName(topology, namespace), mysql, kafka, options.logger)
  const { clock, close } = servers
  let known: { readonly at: number; readonly host: AdminHost } | undefined
  async function hostOf(): Promise<AdminHost> {
    const at = clock.now()
    if (!known || at - known.at > FRESH_MS) known = { at, host: await readAdminHost(servers, topology.stages) }
    return known.host
  }
  async function reshaping(work: (host: AdminHost) => Promise<Change>): Promise<Change> {
    try {
      return await work(await readAdminHost(servers, topology.stages))
    } finally {
      known = undefined
    }
  }
  await hostOf().catch(async (error) => {
    await close()
    throw error
  })
  return {
    ...createAdmin(hostOf),
    rewind: (given) => rewind(servers, given),
    repartition: (given) => reshaping((host) => repartition(host, given)),
    renameState: (from, to, given = {}) => reshaping((host) => renameState(host, from, to, given)),
    dropState: (names, given = {}) => reshaping((host) => dropState(host, names, given)),
    partitions: () => readParts(servers),
    prune: (given = {}) => prune(servers, given),
    close,
    [Symbol.asyncDispose]: close,
  }
}
