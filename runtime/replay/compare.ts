import { createHistogram } from 'node:perf_hooks'
import { batch } from '../../processors/batch/batch.ts'
import type { BatchOptions } from '../../processors/batch/batch-options.ts'
import type { AnyProcessor } from '../../processors/processor.ts'
import { splitIntoStages } from '../../topology/stage.ts'
import type { ProcessorStep, Step } from '../../topology/step.ts'
import type { Topology } from '../../topology/topology.ts'
import { pick } from '../admin/locate.ts'
import { sumOf } from '../admin/reconciliation.ts'
import { type Line, Replay, type ReplayOptions } from './replay.ts'

export type Windows = Partial<Pick<BatchOptions<unknown>, 'idle' | 'maxWait' | 'maxSize'>>

export interface WindowOutcome extends Windows {
  /** These are the topology's own settings. */
  readonly current: boolean
  readonly items: number
  readonly batches: number
  readonly deadLetters: number
  /** From an item's last record to the seal. The percentile is exact to three digits. */
  readonly meanWaitMs: number
  readonly p95WaitMs: number
  readonly maxWaitMs: number
}

export interface CompareOptions extends ReplayOptions {
  readonly step?: string
  onProgress?(text: string): void
}

function withProcessor(topology: Topology, target: Step, processor: AnyProcessor): Topology {
  const copies = new Map<Step, Step>()
  const steps = topology.stages.flatMap((stage) => stage.steps)
  for (const step of steps.toReversed()) {
    const next = step.next.map((edge) => ({ ...edge, step: copies.get(edge.step) as Step }))
    copies.set(step, { ...step, next, ...(step === target && { processor }) })
  }
  return { ...topology, stages: splitIntoStages(steps.map((step) => copies.get(step) as Step)) }
}

/** Replays the input under the topology's own settings, and then under each of `windows` that differs from those. */
export async function compareWindows(
  topology: Topology,
  read: () => AsyncIterable<Line>,
  windows: readonly Windows[],
  options: CompareOptions,
): Promise<WindowOutcome[]> {
  const steps = topology.stages.flatMap(({ processors }) => processors).filter(({ batchOptions }) => batchOptions)
  const step = pick(steps, 'batch step', options.step)
  const { idle, maxWait, maxSize } = step.batchOptions as BatchOptions<unknown>
  const all = new Map(
    [{}, ...windows].map((each) => ({ idle, maxWait, maxSize, ...each })).map((each) => [JSON.stringify(each), each]),
  )
  const trials = [...all.values()].map((settings) => prepare(topology, step, settings, options))
  const outcomes: WindowOutcome[] = []
  for (const [at, trial] of trials.entries()) {
    options.onProgress?.(`Trying settings ${at + 1} of ${trials.length}`)
    outcomes.push({ ...(await trial(read())), current: at === 0 })
  }
  return outcomes
}

/** Bad settings are refused here, before anything runs. */
function prepare(
  topology: Topology,
  step: ProcessorStep,
  settings: Windows,
  options: ReplayOptions,
): (lines: AsyncIterable<Line>) => Promise<Omit<WindowOutcome, 'current'>> {
  const waits = createHistogram()
  let [batches, totalMs, maxWaitMs] = [0, 0, 0]
  const processor = batch(step.name, { ...(step.batchOptions as BatchOptions<unknown>), ...settings }, (waitsMs) => {
    batches++
    for (const ms of waitsMs.map((each) => Math.max(0, each))) {
      waits.record(Math.max(1, ms))
      totalMs += ms
      maxWaitMs = Math.max(maxWaitMs, ms)
    }
  })
  return async (lines) => {
    const replay = new Replay(withProcessor(topology, step, processor as AnyProcessor), options)
    for await (const _output of replay.run(lines));
    const deadLetters = sumOf(Object.values((await replay.summary()).deadLettered))
    const { count: items } = waits
    return {
      ...settings,
      items,
      batches,
      deadLetters,
      meanWaitMs: Math.round(totalMs / (items || 1)),
      p95WaitMs: Math.min(maxWaitMs, waits.percentile(95)),
      maxWaitMs,
    }
  }
}
