import { setTimeout as sleep } from 'node:timers/promises'
import type { Figures } from '../measure/figures.ts'
import { binlogBytes, cpuSeconds, writeStatements } from '../measure/usage.ts'
import type { Run } from '../run.ts'
import { Verifier } from '../verify/verifier.ts'

/** For the last checkpoint's outbox to be cleared. */
const SETTLE_MS = 3000

/** Watches a contender that has sent all there is to send. The input must be preloaded. */
export async function idle(run: Run, seconds: number): Promise<Figures> {
  const { servers } = run
  const totals = async (): Promise<Figures> => ({
    'app CPU % of a core': (100 * cpuSeconds(...run.pids)) / seconds,
    'MySQL CPU % of a core': (100 * cpuSeconds(servers.mysql.pid)) / seconds,
    'MySQL write statements': await writeStatements(servers),
    'binlog bytes': await binlogBytes(servers),
  })
  const figures: Figures = {}
  await run.start()
  await new Verifier(run).verify(undefined, async () => {
    await sleep(SETTLE_MS)
    const before = await totals()
    await sleep(seconds * 1000)
    for (const [name, total] of Object.entries(await totals())) figures[name] = total - before[name]
  })
  return figures
}
