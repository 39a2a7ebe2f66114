import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { ConfigError, messageOf } from '../core/errors.ts'
import { MAX_VALUE_BYTES } from '../core/limits.ts'
import type { Servers } from '../runtime/admin/admin-host.ts'
import { type DeadLetterFilter, discard, listDeadLetters, redrive } from '../runtime/admin/dead-letters.ts'
import { type DeadLetter, LETTER_STATES, type LetterState } from '../state/dead-letter.ts'
import { LETTER_HEADINGS, letterCells, letterJson, letterLines } from './letter-text.ts'
import { type ChangeFlags, confirmation, DRY_RUN } from './run-change.ts'
import {
  appCommand,
  changeCommand,
  confirmedCommand,
  EXIT,
  limitOption,
  type SharedOptions,
  wholeNumber,
} from './shared-options.ts'
import { columns, print, report } from './terminal.ts'
import { withApp } from './with-app.ts'

const TABLE_ROWS = 100
const SHOWN_CAUSES = 3

type Picking = ChangeFlags & Omit<DeadLetterFilter, 'id'> & { readonly all?: boolean }
type Listing = Picking & { readonly state?: LetterState[]; readonly limit?: number }
type Redriving = Picking & { readonly value?: string; readonly valueFile?: string; readonly rate?: number }

const ids = (text: string, earlier: number[] = []): number[] => [...earlier, wholeNumber(text)]

function perSecond(text: string): number {
  if (/^\d+(\.\d+)?(\/s)?$/.test(text) && Number.parseFloat(text) > 0) return Number.parseFloat(text)
  throw new InvalidArgumentError('It must be a number of letters per second, such as 50.')
}

export function addDeadLetterCommands(program: Command): void {
  const group = program.command('dead-letters').description('list, show, redrive or discard dead letters')
  const filtered = (made: Command): Command =>
    made
      .option('--step <name>', 'only those that failed in this step')
      .option('--code <code>', 'only those with this error code')
      .option('--key <key>', 'only those of this key')
  const picking = (made: Command): Command =>
    filtered(made).argument('[ids...]', 'only these letters', ids).option('--all', 'every open letter')

  filtered(appCommand(group, 'list', 'list dead letters, oldest first', '--step order-versions'))
    .addOption(new Option('--state <states...>', 'the unresolved ones by default').choices(LETTER_STATES))
    .option('--limit <count>', `${TABLE_ROWS} by default, and none with --json`, limitOption)
    .action(list)
  appCommand(group, 'show', 'print one letter whole', '17')
    .argument('<id>', "the letter's id", wholeNumber)
    .action(show)
  picking(
    changeCommand(group, 'redrive', 'run letters again, and wait for the result', '--step order-versions --rate 50'),
  )
    .option('--value <text>', "send this in place of one letter's value")
    .addOption(new Option('--value-file <path>', "send this file's bytes in its place").conflicts('value'))
    .option('--rate <per-second>', 'no faster than this', perSecond)
    .action(redriveCommand)
  picking(confirmedCommand(group, 'discard', 'give letters up, and release what they hold', '17 18')).action(
    discardCommand,
  )
}

function list({
  app,
  json,
  step,
  code,
  key,
  state: states,
  limit = json ? Infinity : TABLE_ROWS,
}: Listing): Promise<void> {
  return withApp({ app }, async (servers) => {
    const rows: (string | number)[][] = []
    let count = 0
    for await (const letter of listDeadLetters(() => servers, { step, code, key, states })) {
      if (++count > limit) break
      if (json) await print([letterJson(letter)])
      else rows.push(letterCells(letter))
    }
    if (!json) await print(count === 0 ? ['No dead letters match.'] : columns([LETTER_HEADINGS, ...rows]))
    if (count > limit) report(`There are more than ${limit}. Raise --limit to see them.`)
  })
}

async function named(servers: Servers, id: readonly number[]): Promise<DeadLetter[]> {
  const letters = await Array.fromAsync(listDeadLetters(() => servers, { id }))
  const missing = id.filter((wanted) => !letters.some((letter) => letter.id === wanted))
  if (missing.length === 0) return letters
  throw new ConfigError('NO_SUCH_LETTER', `App "${servers.app}" has no dead letter ${missing.join(', ')}.`)
}

async function show(id: number, { app, json }: SharedOptions): Promise<void> {
  const [letter] = await withApp({ app }, (servers) => named(servers, [id]))
  await print(json ? [letterJson(letter)] : letterLines(letter))
}

/** Refuses to act on everything by accident, or to pass over a letter that was named. */
function withPicked<T>(
  id: readonly number[] | undefined,
  { app, all, step, code, key }: Picking,
  states: readonly LetterState[],
  work: (servers: Servers, filter: DeadLetterFilter) => Promise<T>,
): Promise<T> {
  const filter = { id: id?.length ? id : undefined, step, code, key }
  if (!all && Object.values(filter).every((given) => given === undefined)) {
    throw new ConfigError('WHICH_LETTERS', 'Name the letters: by id, with --step, --code or --key, or with --all.')
  }
  return withApp({ app }, async (servers) => {
    const odd = (await named(servers, id ?? [])).find(({ state }) => !states.includes(state))
    if (odd) throw new ConfigError('LETTER_NOT_OPEN', `The state of dead letter ${odd.id} is ${odd.state}, not open.`)
    return work(servers, filter)
  })
}

async function redriveCommand(id: number[] | undefined, options: Redriving): Promise<void> {
  const { json, rate, valueFile, dryRun } = options
  const value = valueFile === undefined ? options.value : await readValue(valueFile)
  const [outcome, causes] = await withPicked(id, options, ['open'], async (servers, filter) => {
    const done = await redrive(servers, filter, { value, rate, dryRun })
    return [done, done.failed > 0 ? await firstCauses(servers, filter) : []] as const
  })
  const { redriven, failed, waiting, notAsked } = outcome
  if (dryRun && !json) return print([`${notAsked} would be redriven.`, DRY_RUN])
  const lines = [
    `${redriven} redriven, ${failed} failed again.`,
    ...causes,
    ...(waiting > 0 ? [`${waiting} wait for their task to run, or behind another letter.`] : []),
    ...(notAsked > 0 ? [`${notAsked} had not had their turn, and stay open.`] : []),
  ]
  await print(json ? [JSON.stringify(outcome)] : lines)
  if (failed + waiting > 0) process.exitCode = EXIT.badNews
}

async function firstCauses(servers: Servers, filter: DeadLetterFilter): Promise<string[]> {
  const causes: string[] = []
  for await (const { id, code, error, attempts } of listDeadLetters(() => servers, { ...filter, states: ['open'] })) {
    if (attempts > 0 && causes.push(`  ${id} [${code}] ${error.replaceAll('\n', ' ')}`) === SHOWN_CAUSES) break
  }
  return causes
}

/** One byte past the limit is enough to have it refused. */
function readValue(path: string): Promise<Buffer> {
  return buffer(createReadStream(path, { end: MAX_VALUE_BYTES })).catch((error) => {
    throw new ConfigError('BAD_FILE', `Cannot read ${path}: ${messageOf(error)}.`)
  })
}

async function discardCommand(id: number[] | undefined, options: Picking): Promise<void> {
  const { json, dryRun } = options
  const discarded = await withPicked(id, options, ['open', 'redrive'], (servers, filter) =>
    discard(servers, filter, { dryRun, confirm: id?.length ? undefined : confirmation(options) }),
  )
  await print(
    json
      ? [JSON.stringify({ discarded, dryRun })]
      : dryRun
        ? [`${discarded} would be discarded.`, DRY_RUN]
        : [`${discarded} discarded.`],
  )
}
