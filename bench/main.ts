import { createInterface } from 'node:readline'
import { messageOf } from '../core/errors.ts'
import { buildJvmContender, JVM_CONTENDERS } from './contenders/jvm.ts'
import { Backlogs } from './input/backlogs.ts'
import type { Figures } from './measure/figures.ts'
import { type Options, parseOptions } from './options.ts'
import { headline, report } from './report.ts'
import { Run } from './run.ts'
import { type Servers, startServers } from './servers.ts'
import { type Entry, type Trial, trialsFor } from './trials.ts'

/** The contenders take turns, so that a machine that drifts affects them alike. */
async function runTrial(servers: Servers, backlogs: Backlogs, trial: Trial, runs: number): Promise<void> {
  const results = new Map<Entry, Figures[]>(trial.entries.map((entry) => [entry, []]))
  for (let round = 1; round <= runs; round++) {
    for (const [{ label, contender, workload }, measured] of results) {
      const backlog = workload.history === 0 ? await backlogs.topicFor(workload) : undefined
      const figures = await new Run(servers, contender, workload, backlog).within(trial.measure)
      measured.push(figures)
      console.error(`${trial.title}, run ${round} of ${runs}, ${label}: ${headline(figures)}, verified`)
    }
  }
  console.log(report(trial.title, results))
}

function fail(error: unknown): void {
  console.error(`bench: ${messageOf(error)}`)
  process.exitCode = 1
}

async function bench(options: Options): Promise<void> {
  if (process.platform !== 'linux') throw new Error('The benchmark reads /proc, so it needs Linux.')
  const trials = await trialsFor(options)
  const entered = trials.flatMap(({ entries }) => entries.map(({ contender }) => contender.name))
  for (const name of JVM_CONTENDERS) if (entered.includes(name)) await buildJvmContender(name)
  console.error('Starting Kafka and MySQL...')
  const servers = await startServers()
  const backlogs = new Backlogs(servers)

  async function runAll(): Promise<void> {
    for (const trial of trials) await runTrial(servers, backlogs, trial, options.runs).catch(fail)
    if (options.keep) console.error('Enter runs it again; Ctrl-D ends.')
  }

  try {
    await runAll()
    if (options.keep) for await (const _ of createInterface({ input: process.stdin })) await runAll()
  } finally {
    await servers.stop()
  }
}

await bench(parseOptions()).catch(fail)
// If one server failed to start, the other would keep this process alive. Its watchdog ends it.
process.exit()
