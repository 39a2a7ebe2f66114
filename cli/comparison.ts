import { spanText } from '../core/describe-time.ts'
import { ConfigError } from '../core/errors.ts'
import { duration } from '../core/units.ts'
import type { WindowOutcome, Windows } from '../runtime/replay/compare.ts'
import { columns } from './terminal.ts'

const NAMES = ['idle', 'maxWait', 'maxSize'] as const
const MOST_TRIALS = 64
const BAR = 24

function refuse(message: string): never {
  throw new ConfigError('BAD_OPTION', `--compare ${message}`)
}

function sizeOf(text: string): number {
  return /^\d+$/.test(text) ? Number(text) : refuse(`takes whole numbers for maxSize, not ${JSON.stringify(text)}.`)
}

/** Every combination of settings such as `idle=1m,5m`. A shell may have split them at any space. */
export function parseWindows(words: readonly string[]): Windows[] {
  let all: Windows[] = [{}]
  for (const setting of words
    .join(' ')
    .trim()
    .replace(/\s*([=,])\s*/g, '$1')
    .split(/\s+/)) {
    const [given, list = '', extra] = setting.split('=')
    const name = NAMES.find((each) => each.toLowerCase() === given.toLowerCase().replace(/[-_]/g, ''))
    const texts = list.split(',').filter(Boolean)
    if (!name || texts.length === 0 || extra !== undefined)
      refuse(`takes ${NAMES.join(', ')}, as in "idle=1m,5m maxWait=30m", not ${JSON.stringify(setting)}.`)
    if (name in all[0]) refuse(`names ${name} twice.`)
    if (all.length * texts.length > MOST_TRIALS) refuse(`tries at most ${MOST_TRIALS} combinations.`)
    const values = texts.map((text) => (name === 'maxSize' ? sizeOf(text) : duration(text, name)))
    all = all.flatMap((windows) => values.map((value) => ({ ...windows, [name]: value })))
  }
  return all
}

/** A table, and a chart of the same rows. */
export function comparisonLines(outcomes: readonly WindowOutcome[]): string[] {
  const sorted = outcomes.toSorted((a, b) => a.meanWaitMs - b.meanWaitMs)
  const settingsOf = (outcome: WindowOutcome): string[] => [
    outcome.current ? '*' : '',
    ...NAMES.map((name) => String(outcome[name] ?? '-')),
  ]
  const savedOf = ({ items, batches }: WindowOutcome): number => (items === 0 ? 0 : 1 - batches / items)
  const longest = Math.max(1, ...sorted.map(({ meanWaitMs }) => meanWaitMs))
  const bar = (share: number): string => '█'.repeat(Math.round(BAR * share)).padEnd(BAR, '·')
  const table = sorted.map((each) => [
    ...settingsOf(each),
    each.items,
    each.batches,
    `${(100 * savedOf(each)).toFixed(1)}%`,
    ...[each.meanWaitMs, each.p95WaitMs, each.maxWaitMs].map(spanText),
  ])
  const chart = sorted.map((each) => [...settingsOf(each), bar(savedOf(each)), bar(each.meanWaitMs / longest)])
  const [{ deadLetters }] = outcomes
  return [
    ...columns([['', ...NAMES, 'items', 'batches', 'saved', 'mean wait', 'p95 wait', 'longest'], ...table]),
    '',
    ...columns([['', ...NAMES, 'saved, to 100%', `mean wait, to ${spanText(longest)}`], ...chart]),
    '',
    "* The topology's own settings. Saved is how many fewer batches there are than items.",
    ...(deadLetters > 0 ? [`${deadLetters} records were dead-lettered. Run without --compare to see why.`] : []),
  ]
}
