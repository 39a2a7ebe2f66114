import { MINUTE_MS } from '../../core/units.ts'
import { readOutline, type StageOutline, stagesFrom } from '../setup/outline.ts'
import { type Progress, parseProgress } from '../task/progress.ts'
import { countName } from '../task/tally.ts'
import { kafkaOf, type Servers } from './admin-host.ts'
import { inputPartitions } from './input-partitions.ts'
import { sumOf } from './reconciliation.ts'

const CACHE_MS = 1000
/** A rate is taken over at least the first of these, which outlasts a checkpoint, and at most the second. */
const SPAN_MS = [4000, 15_000]
/** A backlog below this is no reason to slow down, however slowly it moves. */
const LEAST_BACKLOG = 1000
const LEAST_PER_SECOND = 10

/** Of the stage that is furthest behind, among those that the topic feeds. */
export interface TopicAdvice {
  /** Offsets unread, and calls pending. */
  readonly backlog: number
  readonly finishedPerSecond: number
  /** For all of the topic's producers together. Null means no limit. */
  readonly advisedPerSecond: number | null
}

/** By source topic. */
export type Advice = Readonly<Record<string, TopicAdvice>>

interface Sample {
  readonly at: number
  /** By stage. */
  readonly finished: readonly number[]
}

function pendingIn({ steps }: StageOutline, { counts }: Progress): number {
  return sumOf(
    steps.filter(({ kind }) => kind === 'mapAsync').map(({ name }) => counts[countName('waiting', name)] ?? 0),
  )
}

function finishedIn(stage: StageOutline, progress: Progress): number {
  return (
    sumOf(stage.inputs.map(({ topic }) => progress.counts[countName('read', topic)] ?? 0)) - pendingIn(stage, progress)
  )
}

/** Below what is being finished by as much as the backlog is too long, so that the backlog shrinks. */
export function advise(backlog: number, finishedPerSecond: number, maxLagMs: number): TopicAdvice {
  const allowed = Math.max(LEAST_BACKLOG, (finishedPerSecond * maxLagMs) / 1000)
  const advised = Math.max(LEAST_PER_SECOND, Math.floor((finishedPerSecond * allowed) / backlog))
  return {
    backlog,
    finishedPerSecond: Math.round(finishedPerSecond),
    advisedPerSecond: backlog > allowed ? advised : null,
  }
}

/** Turns the whole app's lag into rates for its producers. It reads only when asked, and writes nothing. */
export class Advisor {
  readonly #servers: Servers
  readonly #maxLagMs: number
  #samples: Sample[] = []
  #answer: { readonly at: number; readonly advice: Promise<Advice> } | undefined

  constructor(servers: Servers, maxLagMs: number) {
    this.#servers = servers
    this.#maxLagMs = maxLagMs
  }

  advice(): Promise<Advice> {
    const at = this.#servers.clock.now()
    if (!this.#answer || at - this.#answer.at >= CACHE_MS) this.#answer = { at, advice: this.#work(at) }
    return this.#answer.advice
  }

  async #work(now: number): Promise<Advice> {
    const { app, backend } = this.#servers
    const transport = kafkaOf(this.#servers)
    const outline = await readOutline(backend, app)
    const partitions = await inputPartitions(transport, outline)
    const rows = await backend.readTasks()
    const ends = await transport.listOffsets(partitions, 'latest')
    const present = rows.map(({ progress }) => parseProgress(progress))
    const total = (progresses: readonly Progress[], of: typeof pendingIn): number[] =>
      outline.map((stage) =>
        sumOf(progresses.filter((_, at) => rows[at].stage === stage.name).map((each) => of(stage, each))),
      )

    const finished = total(present, finishedIn)
    this.#samples = [...this.#samples.filter(({ at }) => now - at <= SPAN_MS[1]), { at: now, finished }]
    let [before] = this.#samples
    if (now - before.at < SPAN_MS[0]) {
      const at = now - (now % MINUTE_MS) - MINUTE_MS
      const past = await backend.readHistory(rows, at)
      before = {
        at,
        finished: total(
          past.map((text, row) => (text ? parseProgress(text) : present[row])),
          finishedIn,
        ),
      }
    }

    const offsets = new Map(
      rows.flatMap(({ partition }, at) =>
        Object.entries(present[at].inputs).map(([topic, { offset }]) => [`${topic} ${partition}`, offset] as const),
      ),
    )
    const unread = partitions.map(
      ({ topic, partition }, at) => ends[at] - (offsets.get(`${topic} ${partition}`) ?? ends[at]),
    )
    const pending = total(present, pendingIn)
    const byStage = outline.map(({ name }, at) => {
      const backlog = pending[at] + sumOf(unread.filter((_, each) => partitions[each].stage === name))
      const perSecond = (1000 * Math.max(0, finished[at] - before.finished[at])) / (now - before.at)
      return advise(backlog, perSecond, this.#maxLagMs)
    })
    const sources = outline.flatMap(({ inputs }) => inputs).filter(({ internal }) => !internal)
    return Object.fromEntries(
      sources.map(({ topic }) => [
        topic,
        strictest(stagesFrom([topic], outline).map((stage) => byStage[outline.indexOf(stage)])),
      ]),
    )
  }
}

function strictest(all: readonly TopicAdvice[]): TopicAdvice {
  const rate = ({ advisedPerSecond }: TopicAdvice): number => advisedPerSecond ?? Number.MAX_VALUE
  return all.toSorted((a, b) => rate(a) - rate(b) || b.backlog - a.backlog)[0]
}
