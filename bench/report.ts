import type { Contender } from './contenders/contender.ts'
import { type Figures, RATE } from './measure/figures.ts'
import { quantile } from './measure/statistics.ts'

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

/** Each Millrace setting against each peer's best. */
function ratios(results: ReadonlyMap<Contender, readonly Figures[]>): string[] {
  const rated = Array.from(results, ([contender, runs]) => ({
    ...contender,
    rate: quantile(valuesOf(runs, RATE), 0.5),
  }))
  const fastestFirst = rated.filter(({ rate }) => rate > 0).sort((a, b) => b.rate - a.rate)
  const { millrace = [], ...peers } = Object.groupBy(fastestFirst, ({ name }) => name)
  return millrace.flatMap((ours) =>
    Object.values(peers).map(([best]) => `${ours.label} / ${best.label}: ${number.format(ours.rate / best.rate)}x`),
  )
}

export function headline(figures: Figures): string {
  const [[name, value]] = Object.entries(figures)
  return Number.isNaN(value) ? 'too short to time' : `${number.format(value)} ${name}`
}

/** Medians, with the least and the most of the runs, then the ratios. */
export function report(title: string, results: ReadonlyMap<Contender, readonly Figures[]>): string {
  const columns = [...results.values()]
  const names = new Set(columns.flat().flatMap(Object.keys))
  const table = markdownTable([
    [title, ...Array.from(results.keys(), ({ label }) => label)],
    ...Array.from(names, (name) => [name, ...columns.map((runs) => cell(valuesOf(runs, name)))]),
  ])
  const untimed = columns.flat().filter((figures) => Number.isNaN(figures[RATE])).length
  const advice = untimed > 0 ? [`Runs with too few commits to time: ${untimed}. Raise --events.`] : []
  return ['', table, '', ...ratios(results), ...advice].join('\n')
}
