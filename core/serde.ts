import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Bytes } from './bytes.ts'
import { ConfigError, messageOf, RecordError } from './errors.ts'
import { MAX_DEPTH } from './limits.ts'

/** Turns a topic's bytes into values and back. A throw dead-letters the record. */
export interface Serde<T> {
  /** Text is written as UTF-8. */
  encode(value: T): Bytes
  decode(bytes: Uint8Array): T
  /**
   * Returns a promise if `encode` cannot be used yet. Tasks that need it wait, and ask again after a rejection. The test
   * driver and `replay` are `offline`: nothing outside the process may be changed for them.
   */
  prepareEncode?(offline: boolean): Promise<void> | undefined
  /** The same for decoding these bytes. */
  prepareDecode?(bytes: Uint8Array): Promise<void> | undefined
  /** The serde to use on this topic, if it depends on the topic. */
  forTopic?(topic: string, part: 'key' | 'value'): Serde<T>
  /** For a binary serde, how `replay` reads and prints its values. */
  readonly asJson?: JsonForm<T>
}

export interface JsonForm<T> {
  parse(line: Uint8Array): T
  stringify(value: T): string
}

export const SCHEMA_THREW = 'SCHEMA_THREW'

const SHOWN_ISSUES = 5
const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}')
const exactText = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })
const documentText = new TextDecoder('utf-8', { fatal: true })

function decodeText(decoder: typeof exactText, bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes)
  } catch {
    throw new RecordError('NOT_UTF8', 'The bytes are not UTF-8 text.')
  }
}

/** UTF-8, less any byte order mark. */
export function decodeDocument(bytes: Uint8Array): string {
  return decodeText(documentText, bytes)
}

/** UTF-8 text. Bytes that are not UTF-8 are refused, since replacing them would make different keys equal. */
export function string(): Serde<string> {
  return { encode: encodeText, decode: (bytes) => decodeText(exactText, bytes) }
}

function encodeText(text: string): string {
  return text
}

export function isTextSerde({ encode }: Serde<string>): boolean {
  return encode === encodeText
}

export function bytes(): Serde<Uint8Array> {
  return { encode: (value) => value, decode: (value) => new Uint8Array(value) }
}

/** JSON text. A schema checks and converts what is read; what is written is trusted to its type. */
export function json<T = unknown>(schema?: StandardSchemaV1<unknown, T>): Serde<T> {
  const standard = schema?.['~standard']
  if (schema !== undefined && typeof standard?.validate !== 'function') {
    throw new ConfigError('BAD_OPTION', 'json() takes a Standard Schema, such as one from Zod, Valibot or ArkType.')
  }
  return {
    encode: encodeJson,
    decode(bytes) {
      const parsed = parseJson(decodeDocument(bytes))
      if (!standard) return parsed as T
      const result = standard.validate(parsed)
      if (result instanceof Promise) {
        result.catch(() => {})
        // Standard Schema answers both with a promise. One record may be the cause, so the task must not stop for it.
        throw new RecordError(SCHEMA_THREW, 'The schema threw, or is asynchronous. Give json() one that does neither.')
      }
      if (result.issues) throw new RecordError('INVALID_VALUE', describeIssues(result.issues))
      return result.value
    },
  }
}

/** Whether what the serde writes is one line of JSON. */
export function isJsonSerde({ encode }: Serde<unknown>): boolean {
  return encode === encodeJson
}

function encodeJson(value: unknown): string {
  let text: string | undefined
  try {
    text = JSON.stringify(value)
  } catch (error) {
    throw new RecordError('NOT_JSON', `The value has no JSON form: ${messageOf(error)}`)
  }
  if (text === undefined) throw new RecordError('NOT_JSON', `A value of type ${typeof value} has no JSON form.`)
  return text
}

/** Whether the text opens more than `MAX_DEPTH` brackets in all. Few do, and counting is far cheaper than a scan. */
function hasManyBrackets(text: string): boolean {
  let count = 0
  for (const bracket of ['[', '{']) {
    for (let at = text.indexOf(bracket); at >= 0; at = text.indexOf(bracket, at + 1)) {
      if (++count > MAX_DEPTH) return true
    }
  }
  return false
}

function isTooDeep(text: string): boolean {
  // Each level takes two brackets.
  if (text.length <= 2 * MAX_DEPTH || !hasManyBrackets(text)) return false
  let depth = 0
  let quoted = false
  for (let at = 0; at < text.length && depth <= MAX_DEPTH; at++) {
    const code = text.charCodeAt(at)
    if (code === QUOTE) quoted = !quoted
    else if (quoted) at += code === BACKSLASH ? 1 : 0
    else if (code === OPEN_ARRAY || code === OPEN_OBJECT) depth++
    else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) depth--
  }
  return depth > MAX_DEPTH
}

function parseJson(text: string, reviver?: typeof reviveBigInt): unknown {
  // JSON.parse takes any depth, but a schema or a later step would overflow the stack.
  if (isTooDeep(text)) throw new RecordError('VALUE_TOO_DEEP', `The JSON is nested more than ${MAX_DEPTH} levels deep.`)
  try {
    return JSON.parse(text, reviver)
  } catch (error) {
    throw new RecordError('NOT_JSON', `The value is not JSON: ${messageOf(error)}`)
  }
}

function reviveBigInt(_: string, value: unknown, context?: { readonly source?: string }): unknown {
  const digits = context?.source ?? ''
  return !Number.isSafeInteger(value) && /^-?\d{1,20}$/.test(digits) ? BigInt(digits) : value
}

/** JSON in which an integer that no number can hold is a `bigint`. */
export const exactJson: JsonForm<unknown> = {
  parse: (line) => parseJson(decodeDocument(line), reviveBigInt),
  stringify: (value) =>
    JSON.stringify(value, (_, part) => (typeof part === 'bigint' ? Object(JSON).rawJSON(String(part)) : part)),
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const shown = issues.slice(0, SHOWN_ISSUES).map(({ path = [], message }) => {
    const field = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.')
    return `${field || 'value'}: ${message}`
  })
  if (issues.length > SHOWN_ISSUES) shown.push(`and ${issues.length - SHOWN_ISSUES} more`)
  return shown.join('; ')
}
