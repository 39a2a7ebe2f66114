import { MIB } from '../../core/units.ts'
import type { Workload } from '../workloads.ts'
import { type Figures, RATE } from './figures.ts'
import type { Commit } from './progress.ts'
import { mean } from './statistics.ts'

export const WARM_UP_SHARE = 0.25
export const END_SHARE = 0.9
const FEWEST_COMMITS = 4
/** Each edge of the window is the mean of this share of its commits, which evens out threads that commit in turn. */
const EDGE_SHARE = 1 / 8
const TAKEOVER_SECONDS = 60

/**
 * Opens on the first stage and closes on the last, so that it holds most of each stage's work even if one runs ahead.
 * It leaves out the end, where a contender has run out of input and only waits for its next commit.
 */
function windowOf(commits: readonly Commit[], { history, events }: Workload, cold: boolean): Commit[] {
  const from = history + (cold ? 0 : WARM_UP_SHARE * events)
  const window = commits.filter(({ first, last }) => first >= from && last <= history + END_SHARE * events)
  return cold ? window.filter(({ seconds }) => seconds <= window[0].seconds + TAKEOVER_SECONDS) : window
}

/** Gives no rate if the commits are too coarse for the input. With `cold`, it times the first minute from the launch. */
export function steadyState(commits: readonly Commit[], workload: Workload, cold: boolean): Figures {
  const window = windowOf(commits, workload, cold)
  if (window.length < FEWEST_COMMITS) return { [RATE]: Number.NaN, 'commits timed': window.length }
  const edge = cold ? 1 : Math.ceil(window.length * EDGE_SHARE)
  const gain = (total: keyof Commit): number =>
    mean(window.slice(-edge).map((commit) => commit[total])) -
    mean(window.slice(0, edge).map((commit) => commit[total]))
  const events = mean([gain('first'), gain('last')])
  const perMillion = (total: keyof Commit): number => (gain(total) / events) * 1e6
  return {
    [RATE]: events / gain('seconds'),
    'app CPU s/M': perMillion('appCpu'),
    'MySQL CPU s/M': perMillion('mysqlCpu'),
    'broker CPU s/M': perMillion('brokerCpu'),
    'MySQL written MiB/M': perMillion('mysqlBytes') / MIB,
    'seconds timed': gain('seconds'),
    'commits timed': window.length,
    ...(workload.keyed ? {} : { 'stage gap %': (100 * Math.abs(gain('first') - events)) / events }),
  }
}
