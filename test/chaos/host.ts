// One instance's process: the warehouse as `millrace run` runs it, and the example apps embedded beside it.
// CHAOS_APPS has each app's own variables.
import { once } from 'node:events'
import { join } from 'node:path'
import { createApp, optionsFromEnv } from 'millrace'
import { runCommand } from '../../cli/run-command.ts'
import { EXAMPLES } from './examples.ts'
import { APP } from './job.ts'

const variables = JSON.parse(process.env.CHAOS_APPS!)
Object.assign(process.env, variables[APP])
const terminated = once(process, 'SIGTERM')

await Promise.all([
  runCommand(join(import.meta.dirname, '../../examples/warehouse/topology.ts')),
  ...EXAMPLES.map(async (topology) => {
    const app = createApp(topology, optionsFromEnv({ ...process.env, ...variables[topology.name] }))
    await app.start()
    await terminated
    await app.stop()
  }),
])
// As the command does, without waiting for what a stop that timed out has left open.
process.exit()
