import { createApp } from '../runtime/app.ts'
import { appOptions } from '../runtime/app-options.ts'
import { optionsFromEnv } from '../runtime/environment.ts'
import { processRegistry } from '../runtime/metrics/app-metrics.ts'
import { limitGarbage } from './limit-garbage.ts'
import { loadTopology } from './load-topology.ts'

const SIGNALS = ['SIGINT', 'SIGTERM'] as const
/** A terminal and a parent process may both pass on one Ctrl-C. */
const REPEAT_MS = 1000

/** Runs until a signal, then stops gracefully. A second signal ends the process at once, which loses nothing. */
export async function runCommand(topologyFile: string): Promise<void> {
  const topology = await loadTopology(topologyFile)
  const options = optionsFromEnv()
  const app = createApp(topology, { ...options, registry: processRegistry() })
  limitGarbage(appOptions.shape.memory.parse(options.memory))
  const { promise: signalled, resolve } = Promise.withResolvers<void>()
  let firstAt: number | undefined
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      firstAt ??= performance.now()
      if (performance.now() - firstAt > REPEAT_MS) process.exit(1)
      resolve()
    })
  }
  await Promise.race([signalled, app.start().then(() => signalled)])
  await app.stop()
}
