import { agoText, dueText } from '../../core/describe-time.ts'
import { shorten } from '../../core/printable.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import { taskName } from '../../state/task-id.ts'
import type { ListedBatch } from '../admin/batches.ts'
import type { AppStatus, TaskStatus } from '../admin/status.ts'
import { type Content, html, type Markup } from './html.ts'

export const ROWS = 20
const TEXT_LENGTH = 200
/** A task that has this many records before it is marked. */
const MUCH_LAG = 1000

type Column<T> = readonly [heading: string, cell: (row: T) => Content, style?: 'number' | 'text']

export const count = (number: number): string => number.toLocaleString('en')
const short = (text: string): string => shorten(text, TEXT_LENGTH)

export function section(heading: string, ...content: Content[]): Markup {
  return html`<section aria-label="${heading}"><h2>${heading}</h2>${content}</section>`
}

function note(text: string): Markup {
  return html`<p class="soft">${text}</p>`
}

function table<T>(rows: readonly T[], columns: readonly Column<T>[]): Content {
  const headings = columns.map(([heading, , style]) => html`<th class="${style}">${heading}</th>`)
  const lines = rows.map(
    (row) => html`<tr>${columns.map(([, cell, style]) => html`<td class="${style}">${cell(row)}</td>`)}</tr>`,
  )
  return rows.length > 0 && html`<table><thead><tr>${headings}</tr></thead><tbody>${lines}</tbody></table>`
}

export function lags({ lag = 0 }: TaskStatus): boolean {
  return lag >= MUCH_LAG
}

function toneOf(task: TaskStatus): 'good' | 'warn' | 'bad' {
  if (task.state === 'stopped' || task.state === 'unowned') return 'bad'
  return task.state !== 'running' || task.reason || lags(task) ? 'warn' : 'good'
}

export function tasksSection({ tasks, at }: AppStatus): Markup {
  const grids = [...Map.groupBy(tasks, ({ stage }) => stage)].map(([stage, own]) => {
    const cells = own.map(
      (task) =>
        html`<span class="${toneOf(task)}" title="${task.state}, lag ${task.lag ?? 'unknown'}">${task.partition}</span>`,
    )
    return html`${note(stage)}<div class="grid">${cells}</div>`
  })
  const order = (task: TaskStatus): number => ['bad', 'warn', 'good'].indexOf(toneOf(task))
  const worst = tasks.toSorted((a, b) => order(a) - order(b) || (b.lag ?? 0) - (a.lag ?? 0)).slice(0, ROWS)
  const listed = table(worst, [
    ['task', taskName],
    ['state', (task) => html`<span class="${toneOf(task)}">${task.state}</span>`],
    ['owner', ({ owner }) => owner],
    ['lag', ({ lag }) => (lag === undefined ? 'unknown' : count(lag)), 'number'],
    ['checkpoint', ({ checkpointAt }) => agoText(checkpointAt, at)],
    ['why', ({ code, reason }) => [code && `[${code}] `, reason], 'text'],
  ])
  return section(
    'Tasks',
    grids,
    listed,
    tasks.length > ROWS && note(`The ${ROWS} worst of ${tasks.length}. "millrace status" lists all.`),
  )
}

export function batchesSection({ at }: AppStatus, batches: readonly ListedBatch[]): Markup {
  const listed = table(batches, [
    ['key', ({ key }) => short(key), 'text'],
    ['step', ({ step }) => step],
    ['items', (batch) => count(batch.count), 'number'],
    ['opened', ({ openedAt }) => agoText(openedAt, at)],
    ['flush', ({ dueAt }) => html`<span class="${dueAt < at - 1000 && 'warn'}">${dueText(dueAt, at)}</span>`],
  ])
  const more = batches.length === ROWS && note(`The ${ROWS} oldest. "millrace pending" lists more.`)
  return section('Open batches', listed || note('None.'), more)
}

export function lettersSection({ at, deadLetters, parked }: AppStatus, letters: readonly DeadLetter[]): Markup {
  const listed = table(letters, [
    ['id', ({ id }) => id, 'number'],
    ['failed', ({ failedAt }) => agoText(failedAt, at)],
    ['step', ({ step }) => step],
    ['key', ({ key }) => short(key?.toString('utf8', 0, 4 * TEXT_LENGTH) ?? ''), 'text'],
    ['error', ({ code, error }) => `[${code}] ${short(error)}`, 'text'],
  ])
  const oldest = deadLetters > letters.length ? ` These are the oldest ${letters.length}.` : ''
  return section(
    'Dead letters',
    note(
      deadLetters + parked === 0
        ? 'None.'
        : `${count(deadLetters)} unresolved, and ${count(parked)} records parked.${oldest}`,
    ),
    listed,
  )
}

export function breakersSection({ breakers }: AppStatus): Content {
  const listed = table(breakers, [
    ['dependency', ({ dependency }) => dependency],
    ['instance', ({ instance }) => instance],
    [
      'state',
      ({ state, held }) =>
        html`<span class="${state === 'closed' ? 'good' : 'bad'}">${state}${held && ', by an operator'}</span>`,
    ],
  ])
  return listed && section('Breakers', listed)
}
