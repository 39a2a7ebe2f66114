// A host program that runs an app and then has nothing left to do. It must end without calling `process.exit`.
import { setTimeout as sleep } from 'node:timers/promises'
import { createApp, optionsFromEnv } from 'millrace'
import warehouse from '../../examples/warehouse/topology.ts'

const app = createApp(warehouse, optionsFromEnv())
await app.start()
while (!(await app.admin.pending('transfers', 'WH-1'))) await sleep(20)
await app.admin.flush('transfers', 'WH-1')
const handlers = process.eventNames().filter((name) => /^SIG|^uncaughtException|^unhandledRejection/.test(String(name)))
await app.stop()
const stoppedAt = performance.now()
process.on('exit', () => console.log(JSON.stringify({ handlers, lingeredMs: performance.now() - stoppedAt })))
