import { MIB } from '../../core/units.ts'
import { produce } from '../input/produce.ts'
import type { Figures } from '../measure/figures.ts'
import { followCommits } from '../measure/progress.ts'
import { steadyState } from '../measure/steady-state.ts'
import { binlogBytes, peakResidentMib } from '../measure/usage.ts'
import type { Run } from '../run.ts'
import { Verifier } from '../verify/verifier.ts'

/** Earlier processes work through the history and stop. Only then does the rest arrive, so none of it is done untimed. */
async function makeHistory(run: Run): Promise<Figures> {
  const { servers, input, workload } = run
  const { history, events } = workload
  await produce(servers.broker, input, workload, 0, history)
  await run.start(false)
  const figures = steadyState(await followCommits(run, history), { ...workload, history: 0, events: history }, false)
  await run.stop()
  await produce(servers.broker, input, workload, history, history + events)
  return Object.fromEntries(
    Object.entries(figures)
      .filter(([name]) => /CPU|\/s$/.test(name))
      .map(([name, figure]) => [`history: ${name}`, figure]),
  )
}

/** Times a contender on a backlog. A run with no history must have its input preloaded. */
export async function drain(run: Run, cold: boolean): Promise<Figures> {
  const { servers, workload } = run
  const { history, events } = workload
  const ofHistory = history > 0 ? await makeHistory(run) : {}
  const binlogBefore = await binlogBytes(servers)
  await run.start()
  const commits = await followCommits(run, history + events)
  const figures = {
    ...steadyState(commits, workload, cold),
    'binlog MiB/M': (((await binlogBytes(servers)) - binlogBefore) / MIB / events) * 1e6,
    'peak resident MiB': peakResidentMib(run.pids),
    'seconds to first commit': commits.find(({ first }) => first > history)?.seconds ?? Number.NaN,
    events,
    ...ofHistory,
  }
  await new Verifier(run).verify()
  return figures
}
