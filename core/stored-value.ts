import * as devalue from 'devalue'
import { messageOf, RecordError } from './errors.ts'
import { MAX_DEPTH, MAX_VALUE_BYTES } from './limits.ts'
import { decodeDocument, type Serde } from './serde.ts'

/** Starts the text of a value that JSON alone would change. No JSON text starts with it. */
const RICH = '~'
const NOT_PLAIN = Symbol('not plain')
const BYTES_PER_NODE = 24
/** JSON spends at most six bytes on a character. */
const SURELY_FITS = MAX_VALUE_BYTES / 6
const BUILT_INS = [Array, Date, Map, Set, Buffer, Uint8Array]

// Only the viewed bytes are kept: a Buffer's backing memory holds other people's data.
const base64 = (view: Uint8Array): string[] => [Buffer.from(view).toString('base64')]
const reducers = {
  Buffer: (value: unknown) => Buffer.isBuffer(value) && base64(value),
  Bytes: (value: unknown) => value instanceof Uint8Array && base64(value),
}
const revivers = {
  Buffer: ([text]: string[]) => Buffer.from(text, 'base64'),
  Bytes: ([text]: string[]) => new Uint8Array(Buffer.from(text, 'base64')),
}

/** The nodes and characters that the walk in progress has met. A shared subtree counts each time, as in JSON. */
let weight = 0
/** The depth of the deepest object that the walk has met. */
let deepest = 0

function tooLarge(): RecordError {
  return new RecordError('VALUE_TOO_LARGE', `A stored or repartitioned value is limited to ${MAX_VALUE_BYTES} bytes.`)
}

function checkLimits(depth: number): void {
  if (weight > MAX_VALUE_BYTES * BYTES_PER_NODE) throw tooLarge()
  if (depth >= MAX_DEPTH) {
    throw new RecordError('VALUE_TOO_DEEP', `The value is circular or nested more than ${MAX_DEPTH} levels deep.`)
  }
}

function notStorable(reason: string): RecordError {
  return new RecordError(
    'VALUE_NOT_STORABLE',
    `The value would not come back as it went in (${reason}). ` +
      'Use plain objects, arrays, primitives, Date, Map, Set and byte arrays.',
  )
}

/** Returns `value`, or with `copy` a deep copy, if JSON would bring it back unchanged. */
function walk(value: unknown, copy: boolean, depth: number): unknown {
  weight += BYTES_PER_NODE
  if (typeof value === 'string') {
    weight += value.length
    return value
  }
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0) ? value : NOT_PLAIN
  if (typeof value === 'boolean' || value === null) return value
  if (typeof value !== 'object') return NOT_PLAIN
  checkLimits(depth)
  if (depth > deepest) deepest = depth

  const prototype = Object.getPrototypeOf(value)
  if (prototype === Array.prototype) {
    const items = copy ? (value as unknown[]).slice() : (value as unknown[])
    for (let at = 0; at < items.length; at++) {
      const item = walk(items[at], copy, depth + 1)
      if (item === NOT_PLAIN) return NOT_PLAIN
      if (copy) items[at] = item
    }
    return items
  }
  if (prototype !== Object.prototype) return NOT_PLAIN
  const fields = (copy ? { ...value } : value) as Record<string, unknown>
  for (const name in fields) {
    weight += name.length
    const field = walk(fields[name], copy, depth + 1)
    if (field === NOT_PLAIN) return NOT_PLAIN
    if (copy && typeof field === 'object') fields[name] = field
  }
  return fields
}

function plain(value: unknown, copy: boolean): unknown {
  weight = deepest = 0
  return walk(value, copy, 0)
}

/** devalue has no limit on depth, and would bring a subclass back as its base class. */
function checkRich(value: unknown, depth: number): void {
  weight += BYTES_PER_NODE
  if (typeof value !== 'object' || value === null) return
  checkLimits(depth)
  const prototype = Object.getPrototypeOf(value)
  const base = BUILT_INS.find((type) => value instanceof type)
  if (base && prototype !== base.prototype) throw notStorable(`it holds an instance of a subclass of ${base.name}`)

  if (value instanceof Map) for (const key of value.keys()) checkRich(key, depth + 1)
  if (value instanceof Map || value instanceof Set) {
    for (const item of value.values()) checkRich(item, depth + 1)
  } else if (Array.isArray(value) || prototype === Object.prototype || prototype === null) {
    for (const item of Object.values(value)) checkRich(item, depth + 1)
  }
}

function encodeRich(value: unknown): string {
  weight = 0
  checkRich(value, 0)
  try {
    return RICH + devalue.stringify(value, reducers)
  } catch (error) {
    const where = error instanceof devalue.DevalueError ? ` at value${error.path}` : ''
    throw notStorable(messageOf(error) + where)
  }
}

/** One line of text, JSON wherever JSON is exact, and of any size. */
export function encodeUnbounded(value: unknown): string {
  return plain(value, false) === NOT_PLAIN ? encodeRich(value) : JSON.stringify(value)
}

function bounded(text: string): string {
  if (text.length * 3 > MAX_VALUE_BYTES && Buffer.byteLength(text) > MAX_VALUE_BYTES) throw tooLarge()
  return text
}

export function encodeValue(value: unknown): string {
  return bounded(encodeUnbounded(value))
}

export function decodeValue(text: string): unknown {
  return text[0] === RICH ? devalue.parse(text.slice(1), revivers) : JSON.parse(text)
}

/** For stored text that a person may have changed, and saved as an editor does. */
export function decodeEdited(bytes: Uint8Array): unknown {
  const text = decodeDocument(bytes)
  try {
    return decodeValue(text)
  } catch (error) {
    throw new RecordError('UNDECODABLE', `The value is neither JSON nor a stored value: ${messageOf(error)}`)
  }
}

const utf8 = new TextDecoder()

/** For internal topics. */
export const storedValueSerde: Serde<unknown> = {
  encode: encodeValue,
  decode: (bytes) => decodeValue(utf8.decode(bytes)),
}

/**
 * A value that nobody else holds a reference into, so no mutation reaches it. Plain values are kept as a copy, which
 * costs less than text on every read and write.
 */
export class Snapshot {
  readonly #copy: unknown
  readonly #text: string | undefined
  readonly #flat: boolean
  /** An estimate of the memory held. */
  readonly bytes: number

  private constructor(copy: unknown, text: string | undefined, bytes: number, flat = false) {
    this.#copy = copy
    this.#flat = flat
    this.#text = text
    this.bytes = bytes
  }

  static of(value: unknown): Snapshot {
    const copy = plain(value, true)
    if (copy === NOT_PLAIN || weight > SURELY_FITS) return Snapshot.ofText(encodeValue(value))
    return new Snapshot(copy, undefined, weight, deepest === 0)
  }

  static ofText(text: string): Snapshot {
    return new Snapshot(undefined, text, BYTES_PER_NODE + text.length)
  }

  read(): unknown {
    const copy = this.#copy
    if (this.#text !== undefined) return decodeValue(this.#text)
    if (!this.#flat) return plain(copy, true)
    return typeof copy !== 'object' || copy === null ? copy : Array.isArray(copy) ? copy.slice() : { ...copy }
  }

  text(): string {
    return this.#text ?? JSON.stringify(this.#copy)
  }
}
