import { type Figures, RATE } from './measure/figures.ts'
import { quantile } from './measure/statistics.ts'
import type { Entry } from './trials.ts'
import { MEAN_CALL_MS } from './workloads.ts'

type Results = ReadonlyMap<Entry, readonly Figures[]>

const number = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 })

function valuesOf(runs: readonly Figures[], name: string): number[] {
  return runs.map((figures) => figures[name]).filter(Number.isFinite)
}

function cell(values: readonly number[]): string {
  if (values.length === 0) return '-'
  const [least, median, most] = [0, 0.5, 1].map((share) => number.format(quantile(values, share)))
  return least === most ? median : `${median} (${least} to ${most})`
}

function markdownTable(rows: readonly string[][]): string {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)))
  return rows
    .toSpliced(
      1,
      0,
      widths.map((width) => '-'.repeat(width)),
    )
    .map((row) => `| ${row.map((text, column) => text.padEnd(widths[column])).join(' | ')} |`)
    .join('\n')
}

function medianRate(results: Results, entry: Entry): number {
  return quantile(valuesOf(results.get(entry) ?? [], RATE), 0.5)
}

function slowdowns(results: Results): string[] {
  return [...results.keys()].flatMap((entry) => {
    const { label, baseline } = entry
    const times = baseline && medianRate(results, baseline) / medianRate(results, entry)
    return times ? `${label}: ${number.format(times)}x the time of ${baseline.label}` : []
  })
}

/** What share each reached of the rate that its concurrency and the call time allow. */
function shareOfBound(results: Results): string[] {
  return [...results.keys()].flatMap((entry) => {
    const bound = (1000 * (entry.workload.concurrency ?? 0)) / MEAN_CALL_MS
    return bound ? `${entry.label}: ${number.format((100 * medianRate(results, entry)) / bound)}% of the bound` : []
  })
}

/** Each Millrace setting against each peer's best. */
function ratios(results: Results): string[] {
  const rated = Array.from(results.keys(), (entry) => ({ ...entry, rate: medianRate(results, entry) }))
  const fastestFirst = rated.filter(({ rate }) => rate > 0).sort((a, b) => b.rate - a.rate)
  const { millrace = [], ...peers } = Object.groupBy(fastestFirst, ({ contender }) => contender.name)
  return millrace.flatMap((ours) =>
    Object.values(peers).map(([best]) => `${ours.label} / ${best.label}: ${number.format(ours.rate / best.rate)}x`),
  )
}

export function headline(figures: Figures): string {
  const [[name, value]] = Object.entries(figures)
  return Number.isNaN(value) ? 'too short to time' : `${number.format(value)} ${name}`
}

/** Medians, with the least and the most of the runs, then the ratios. */
export function report(title: string, results: Results): string {
  const columns = [...results.values()]
  const names = new Set(columns.flat().flatMap(Object.keys))
  const table = markdownTable([
    [title, ...Array.from(results.keys(), ({ label }) => label)],
    ...Array.from(names, (name) => [name, ...columns.map((runs) => cell(valuesOf(runs, name)))]),
  ])
  const untimed = columns.flat().filter((figures) => Number.isNaN(figures[RATE])).length
  const advice = untimed > 0 ? [`Runs with too few commits to time: ${untimed}. Raise --events.`] : []
  return ['', table, '', ...ratios(results), ...slowdowns(results), ...shareOfBound(results), ...advice].join('\n')
}
