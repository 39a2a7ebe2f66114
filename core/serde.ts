import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Bytes } from './bytes.ts'
import { messageOf, RecordError, StopError } from './errors.ts'

/** Turns a topic's bytes into values and back. A throw dead-letters the record. */
export interface Serde<T> {
  /** Text is written as UTF-8. */
  encode(value: T): Bytes
  decode(bytes: Uint8Array): T
}

const SHOWN_ISSUES = 5
const exactText = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })
const documentText = new TextDecoder('utf-8', { fatal: true })

function decodeText(decoder: typeof exactText, bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes)
  } catch {
    throw new RecordError('NOT_UTF8', 'The bytes are not UTF-8 text.')
  }
}

/** UTF-8 text. Bytes that are not UTF-8 are refused, since replacing them would make different keys equal. */
export function string(): Serde<string> {
  return { encode: (text) => text, decode: (bytes) => decodeText(exactText, bytes) }
}

export function bytes(): Serde<Uint8Array> {
  return { encode: (value) => value, decode: (value) => new Uint8Array(value) }
}

/** JSON text. A schema checks and converts what is read; what is written is trusted to its type. */
export function json<T = unknown>(schema?: StandardSchemaV1<unknown, T>): Serde<T> {
  const standard = schema?.['~standard']
  return {
    encode(value) {
      const text = JSON.stringify(value)
      if (text === undefined) throw new RecordError('NOT_JSON', `A value of type ${typeof value} has no JSON form.`)
      return text
    },
    decode(bytes) {
      const parsed = parseJson(decodeText(documentText, bytes))
      if (!standard) return parsed as T
      const result = standard.validate(parsed)
      if (result instanceof Promise) {
        result.catch(() => {})
        throw new StopError(
          'ASYNC_SCHEMA',
          'The schema is asynchronous or it threw. Give json() one that does neither.',
        )
      }
      if (result.issues) throw new RecordError('INVALID_VALUE', describeIssues(result.issues))
      return result.value
    },
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch (error) {
    throw new RecordError('NOT_JSON', `The value is not JSON: ${messageOf(error)}`)
  }
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const shown = issues.slice(0, SHOWN_ISSUES).map(({ path = [], message }) => {
    const field = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.')
    return `${field || 'value'}: ${message}`
  })
  if (issues.length > SHOWN_ISSUES) shown.push(`and ${issues.length - SHOWN_ISSUES} more`)
  return shown.join('; ')
}
