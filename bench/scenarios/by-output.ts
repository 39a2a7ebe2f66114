import { type Figures, RATE } from '../measure/figures.ts'
import { END_SHARE, WARM_UP_SHARE } from '../measure/steady-state.ts'
import { peakResidentMib } from '../measure/usage.ts'
import type { Run } from '../run.ts'
import { Verifier } from '../verify/verifier.ts'

/** Times a backlog by when its outputs can be read, for jobs whose offsets run ahead of their work. */
export async function byOutput(run: Run): Promise<Figures> {
  const { events } = run.workload
  const times: number[] = []
  let peak = 0
  await run.start()
  await new Verifier(run, () => times.push(performance.now())).verify(undefined, async () => {
    peak = peakResidentMib(run.pids)
  })
  const timeAt = (share: number): number => times[Math.floor(share * times.length)] / 1000
  const seconds = timeAt(END_SHARE) - timeAt(WARM_UP_SHARE)
  return {
    [RATE]: seconds > 0 ? ((END_SHARE - WARM_UP_SHARE) * events) / seconds : Number.NaN,
    'seconds timed': seconds,
    'peak resident MiB': peak,
    events,
  }
}
