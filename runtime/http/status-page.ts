import { setTimeout as sleep } from 'node:timers/promises'
import { iso } from '../../core/describe-time.ts'
import { messageOf } from '../../core/errors.ts'
import { counted } from '../../core/printable.ts'
import { MINUTE_MS } from '../../core/units.ts'
import { UNRESOLVED } from '../../state/dead-letter.ts'
import type { AdminHost } from '../admin/admin-host.ts'
import { batchSteps, openBatches } from '../admin/batches.ts'
import { sumOf } from '../admin/reconciliation.ts'
import { type AppStatus, readStatus } from '../admin/status.ts'
import { parseProgress } from '../task/progress.ts'
import { totalsOf } from '../task/tally.ts'
import { type Content, html, type Markup } from './html.ts'
import {
  batchesSection,
  breakersSection,
  count,
  lags,
  lettersSection,
  ROWS,
  section,
  tasksSection,
} from './page-sections.ts'
import { STYLE } from './page-style.ts'
import { stagePicture } from './topology-picture.ts'

const REFRESH_S = 5
/** However many are looking, the servers are asked once in this time. */
const CACHE_MS = 1000
const PATIENCE_MS = 5000
/** Counts move at checkpoints, so a shorter span would make the rates jump. */
const RATE_SPAN_MS = 20_000

interface Sample {
  readonly at: number
  /** By step. */
  readonly taken: Readonly<Record<string, number>>
}

function sampleOf(at: number, progresses: readonly (string | undefined)[]): Sample {
  return {
    at,
    taken: totalsOf(
      progresses.flatMap((text) => Object.entries(parseProgress(text).counts)),
      'in',
    ),
  }
}

function verdict({ problems, tasks }: AppStatus): Markup {
  if (problems.length > 0) return html`<strong class="bad">Needs attention</strong>`
  const words = [tasks.some(({ state }) => state === 'paused') && 'Paused', tasks.some(lags) && 'Lagging'].filter(
    Boolean,
  )
  return words.length > 0
    ? html`<strong class="warn">${words.join(', ')}</strong>`
    : html`<strong class="good">Healthy</strong>`
}

function problemsSection(problems: readonly string[]): Content {
  return (
    problems.length > 0 &&
    section('Problems', html`<ul class="bad">${problems.map((problem) => html`<li>${problem}</li>`)}</ul>`)
  )
}

/** The whole app as `admin` sees it, on a page that reloads itself. */
export class StatusPage {
  readonly #app: string
  readonly #hostOf: () => AdminHost
  readonly #ownProblems: () => readonly string[]
  #samples: Sample[] = []
  /** Infinity while it is being made. */
  #madeAt = Number.NEGATIVE_INFINITY
  #body: Promise<Markup> | undefined

  constructor(app: string, hostOf: () => AdminHost, ownProblems: () => readonly string[]) {
    this.#app = app
    this.#hostOf = hostOf
    this.#ownProblems = ownProblems
  }

  async html(): Promise<string> {
    if (performance.now() - this.#madeAt >= CACHE_MS) {
      this.#madeAt = Infinity
      this.#body = this.#read()
        .catch((error) => this.#unread(messageOf(error)))
        .finally(() => {
          this.#madeAt = performance.now()
        })
    }
    const late = sleep(PATIENCE_MS, undefined, { ref: false }).then(() => this.#unread('MySQL has not answered yet.'))
    return html`<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="refresh" content="${REFRESH_S}"><title>${this.#app} · Millrace</title>${STYLE}</head>
<body>${await Promise.race([this.#body, late])}</body></html>`.text
  }

  #unread(cause: string): Markup {
    const header = html`<header><h1>${this.#app}</h1><strong class="bad">Needs attention</strong></header>`
    return html`${header}${problemsSection([cause, ...this.#ownProblems().slice(0, ROWS)])}`
  }

  async #read(): Promise<Markup> {
    const host = this.#hostOf()
    const [status, batches, letters, rateOf] = await Promise.all([
      readStatus(host),
      openBatches(host, { limit: ROWS }),
      host.backend.deadLetters.read({ states: UNRESOLVED }, 0, ROWS),
      this.#rates(host),
    ])
    const { instances, tasks, waiting, problems, at } = status
    const lag = tasks.some((task) => task.lag === undefined)
      ? 'unknown'
      : count(sumOf(tasks.map((task) => task.lag ?? 0)))
    const pictures = host.outline.map((stage) =>
      stagePicture(stage, (step) => ({ perSecond: rateOf(step), waiting: waiting[step] ?? 0 })),
    )
    return html`<header><h1>${this.#app}</h1>${verdict(status)}
<span class="soft">${counted(instances.length, 'instance')} · ${counted(tasks.length, 'task')} · lag ${lag} · ${iso(at).slice(0, 19).replace('T', ' ')} UTC</span></header>
${problemsSection(problems)}${section('Topology', pictures)}${breakersSection(status)}${tasksSection(status)}
${batchSteps(host).length > 0 && batchesSection(status, batches)}${lettersSection(status, letters)}`
  }

  /** Records per second into each step: since an earlier look, or else since the start of the last minute. */
  async #rates({ backend, clock }: AdminHost): Promise<(step: string) => number> {
    const rows = await backend.readTasks()
    const now = sampleOf(
      clock.now(),
      rows.map(({ progress }) => progress),
    )
    this.#samples = [...this.#samples.filter(({ at }) => now.at - at <= RATE_SPAN_MS), now]
    let [before] = this.#samples
    if (now.at - before.at < RATE_SPAN_MS / 5) {
      const at = now.at - (now.at % MINUTE_MS) - MINUTE_MS
      before = sampleOf(
        at,
        (await backend.readHistory(rows, at)).map((text, row) => text ?? rows[row].progress),
      )
    }
    return (step) => (1000 * Math.max(0, (now.taken[step] ?? 0) - (before.taken[step] ?? 0))) / (now.at - before.at)
  }
}
