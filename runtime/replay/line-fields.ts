import { RecordError } from '../../core/errors.ts'
import { json } from '../../core/serde.ts'
import { TIME_RULE, toTime } from '../../core/time.ts'

const anyJson = json()

/** A field of that very name, else a path through nested objects, such as `meta.at`. */
function fieldOf(value: unknown, path: string): unknown {
  const own = (from: unknown, name: string): unknown =>
    Object.hasOwn(Object(from), name) ? Object(from)[name] : undefined
  return own(value, path) ?? path.split('.').reduce(own, value)
}

export interface LineFields {
  readonly key: string | null
  /** An error stands for a time that cannot be read. */
  readonly time: number | RecordError | undefined
}

export function fieldsOf(line: Buffer, names: { readonly time?: string; readonly key?: string }): LineFields {
  if (names.time === undefined && names.key === undefined) return { key: null, time: undefined }
  let value: unknown
  try {
    value = anyJson.decode(line)
  } catch (error) {
    return { key: null, time: names.time === undefined ? undefined : (error as RecordError) }
  }
  return {
    key: names.key === undefined ? null : keyOf(value, line, names.key),
    time: names.time === undefined ? undefined : timeOf(fieldOf(value, names.time), names.time),
  }
}

function keyOf(value: unknown, line: Buffer, name: string): string | null {
  const key = fieldOf(value, name)
  if (typeof key === 'string' || Number.isSafeInteger(key)) return String(key)
  if (typeof key !== 'number') return null
  // Read again as written, since rounding would make different keys equal.
  const asWritten = (_: string, parsed: unknown, context?: { source: string }): unknown =>
    typeof parsed === 'number' ? context?.source : parsed
  return fieldOf(JSON.parse(line.toString().trim(), asWritten), name) as string
}

function timeOf(given: unknown, name: string): number | RecordError {
  const problem = given === undefined ? 'is missing' : `must be ${TIME_RULE}, from 1970 to 2199`
  return toTime(given) ?? new RecordError('NO_TIME', `${name}: ${problem}`)
}
