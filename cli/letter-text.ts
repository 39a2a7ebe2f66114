import { isUtf8 } from 'node:buffer'
import { iso } from '../core/describe-time.ts'
import { shorten } from '../core/printable.ts'
import type { DeadLetter } from '../state/dead-letter.ts'
import { taskName } from '../state/task-id.ts'
import { fields } from './terminal.ts'

const SHORT = 60

type Shown = string | { base64: string } | null

function shown(bytes: Buffer | null): Shown {
  return bytes && (isUtf8(bytes) ? bytes.toString() : { base64: bytes.toString('base64') })
}

function text(bytes: Buffer | null): string {
  const value = shown(bytes)
  return value === null ? '(none)' : typeof value === 'string' ? value : `(base64) ${value.base64}`
}

export const short = (long: string): string => shorten(long, SHORT)

export const LETTER_HEADINGS = ['id', 'failed at', 'state', 'attempts', 'step', 'code', 'key', 'error']

export function letterCells({
  id,
  failedAt,
  state,
  attempts,
  step,
  code,
  key,
  error,
}: DeadLetter): (string | number)[] {
  return [id, iso(failedAt), state, attempts, step, code, short(text(key)), short(error)]
}

/** Bytes are text if they are UTF-8, and otherwise `{ base64 }`. */
export function letterJson({ hold: _hold, row: _row, key, value, patch, headers, ...rest }: DeadLetter): string {
  const bytes = { key: shown(key), value: shown(value), patch: patch && shown(patch) }
  return JSON.stringify({ ...rest, ...bytes, headers: headers.map(([name, content]) => [name, shown(content)]) })
}

function originText({ origin }: DeadLetter): string {
  if ('topic' in origin) return `topic ${origin.topic}, partition ${origin.partition}, offset ${origin.offset}`
  if (origin.punctuator) return `punctuator ${origin.punctuator} of step ${origin.step}`
  return `${origin.as === 'delete' ? 'a delete in' : origin.as ? 'the input of' : 'the output of'} step ${origin.step}`
}

export function letterLines(letter: DeadLetter): string[] {
  const { id, state, resolvedAt, attempts, step, code, error, failedAt, timestamp, key, value, patch, headers } = letter
  return fields([
    ['id', id],
    ['state', `${state}${resolvedAt ? ` at ${iso(resolvedAt)}` : ''}`],
    ['failed', `at ${iso(failedAt)} in step ${step} of task ${taskName(letter)}, after ${attempts} redrives`],
    ['error', `[${code}] ${error}`],
    ['origin', originText(letter)],
    ['timestamp', timestamp],
    ['key', text(key)],
    ...headers.map(([name, content]) => ['header', `${name}: ${text(content)}`] as const),
    ['value', text(value)],
    ['patch', patch && text(patch)],
  ])
}
