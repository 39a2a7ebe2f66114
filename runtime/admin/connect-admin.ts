import { z } from 'zod'
import { checkOptions } from '../../core/options.ts'
import { isTopology, type Topology } from '../../topology/topology.ts'
import { type AppOptions, appOptions } from '../app-options.ts'
import { readIdentity } from '../setup/identity.ts'
import { appName } from '../setup/make-plan.ts'
import { storedPlacement } from '../setup/stage-layout.ts'
import { type Admin, createAdmin } from './admin.ts'
import type { PlacedStage } from './admin-host.ts'
import { connectServers } from './connect-servers.ts'
import { rewind } from './rewind.ts'
import type { Rewind, RewindOptions } from './rewind-plan.ts'

/** The app's own options will do. Only `reconcile` and `rewind` need `kafka`. */
export type ConnectOptions = Partial<AppOptions> & Pick<AppOptions, 'mysql'>

export interface ConnectedAdmin extends Admin, AsyncDisposable {
  /** Moves the app's input back. No instance may be running. */
  rewind(options: RewindOptions): Promise<Rewind>
  close(): Promise<void>
}

const connectOptions = appOptions.partial({ kafka: true }).extend({
  topology: z.custom(isTopology, 'must come from topology()'),
})

/** An app's `admin` for any process. The app must have started once, and need not be running. */
export async function connectAdmin(topology: Topology, options: ConnectOptions): Promise<ConnectedAdmin> {
  const { mysql, kafka, namespace } = checkOptions('connectAdmin()', connectOptions, { ...options, topology })
  const servers = await connectServers(appName(topology, namespace), mysql, kafka)
  const { app, backend, close } = servers
  try {
    const { hasher } = await readIdentity(backend, app)
    await backend.attach()
    const stages: PlacedStage[] = []
    for (const stage of topology.stages) {
      const placement = await storedPlacement(backend, stage)
      if (placement) stages.push({ stage, placement })
    }
    const admin = createAdmin(() => ({ ...servers, hasher, stages }))
    return { ...admin, rewind: (given) => rewind(servers, given), close, [Symbol.asyncDispose]: close }
  } catch (error) {
    await close()
    throw error
  }
}
