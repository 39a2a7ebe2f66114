import { setFlagsFromString } from 'node:v8'
import { createApp } from '../runtime/app.ts'
import { optionsFromEnv } from '../runtime/environment.ts'
import { processRegistry } from '../runtime/metrics/app-metrics.ts'
import { loadTopology } from './load-topology.ts'

const SIGNALS = ['SIGINT', 'SIGTERM'] as const
/** A terminal and a parent process may both pass on one Ctrl-C. */
const REPEAT_MS = 1000

/** Runs until a signal, then stops gracefully. A second signal ends the process at once, which loses nothing. */
export async function runCommand(topologyFile: string): Promise<void> {
  // On a large machine V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=70')
  const app = createApp(await loadTopology(topologyFile), { ...optionsFromEnv(), registry: processRegistry() })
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
