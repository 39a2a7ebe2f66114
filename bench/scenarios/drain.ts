import { MIB } from '../../core/units.ts'
import { produce } from '../input/produce.ts'
import type { Figures } from '../measure/figures.ts'
import { followCommits } from '../measure/progress.ts'
import { steadyState } from '../measure/steady-state.ts'
import { binlogBytes, peakResidentMib } from '../measure/usage.ts'
import type { Run } from '../run.ts'
import { Verifier } from '../verify/verifier.ts'

/** New processes on default settings work through these events, and stop. */
async function stretch(run: Run, name: string, from: number, to: number): Promise<Figures> {
  const { servers, input, workload } = run
  await produce(servers.broker, input, workload, from, to)
  await run.start(false)
  const figures = steadyState(await followCommits(run, to), { ...workload, history: from, events: to - from }, false)
  await run.stop()
  return Object.fromEntries(
    Object.entries(figures)
      .filter(([figure]) => /CPU|\/s$/.test(figure))
      .map(([figure, value]) => [`${name}: ${figure}`, value]),
  )
}

/**
 * The timed input arrives only after the history, so none of it is done untimed. With `baseline`, the history's end is
 * timed apart, and shows what default settings do with as much remembered.
 */
async function makeHistory(run: Run, baseline: boolean): Promise<Figures> {
  const { servers, input, workload } = run
  const { history, events } = workload
  const end = baseline && history > events ? history - events : history
  const figures = {
    ...(await stretch(run, 'history', 0, end)),
    ...(end < history && (await stretch(run, 'default memory', end, history))),
  }
  await produce(servers.broker, input, workload, history, history + events)
  return figures
}

/** Times a contender on a backlog. A run with no history must have its input preloaded. */
export async function drain(run: Run, cold: boolean, baseline: boolean): Promise<Figures> {
  const { servers, workload } = run
  const { history, events } = workload
  const ofHistory = history > 0 ? await makeHistory(run, baseline) : {}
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
