import { MAX_DEPTH, MAX_VALUE_BYTES } from '../../core/limits.ts'

const [SPACE, QUOTE, BACKSLASH, TILDE] = Buffer.from(' "\\~')
const BYTE_ORDER_MARK = '\ufeff'
/** Beyond this, native code is faster than a loop. */
const SHORT_TEXT = 128

function textSize(text: string): number {
  let bare = text.length <= SHORT_TEXT
  for (let at = 0; bare && at < text.length; at++) {
    const code = text.charCodeAt(at)
    bare = code >= SPACE && code <= TILDE && code !== QUOTE && code !== BACKSLASH
  }
  if (bare) return text.length + 2
  // MessagePack's UTF-8 has no half surrogates, and its reader drops a leading mark.
  const packable = text.length <= MAX_VALUE_BYTES && text.isWellFormed() && !text.startsWith(BYTE_ORDER_MARK)
  return packable ? Buffer.byteLength(JSON.stringify(text)) : Number.NaN
}

function numberSize(value: number): number {
  if (!Number.isFinite(value) || Object.is(value, -0)) return Number.NaN
  if (value < 0 || !Number.isSafeInteger(value)) return String(value).length
  let digits = 1
  for (let limit = 10; value >= limit; limit *= 10) digits++
  return digits
}

function add(value: unknown, before: number, depth: number): number {
  if (typeof value === 'string') return before + textSize(value)
  if (typeof value === 'number') return before + numberSize(value)
  if (typeof value === 'boolean' || value === null) return before + String(value).length
  if (typeof value !== 'object' || depth >= MAX_DEPTH) return Number.NaN

  // The opening bracket, then a comma or the closing bracket after each part.
  let size = before + 1
  const prototype = Object.getPrototypeOf(value)
  if (prototype === Array.prototype) {
    const items = value as unknown[]
    for (let at = 0; at < items.length && size <= MAX_VALUE_BYTES; at++) size = add(items[at], size, depth + 1) + 1
  } else if (prototype === Object.prototype) {
    for (const name in value) {
      // The packer gives these two names a meaning.
      if (!(size <= MAX_VALUE_BYTES) || name === '__proto__' || name === 'constructor') return Number.NaN
      size = add((value as Record<string, unknown>)[name], size + textSize(name) + 1, depth + 1) + 1
    }
  } else return Number.NaN
  return Math.max(size, before + 2)
}

/** The bytes that the value takes as JSON. Undefined if it is past a limit, or if JSON or packing would change it. */
export function jsonSize(value: unknown): number | undefined {
  const size = add(value, 0, 0)
  return size <= MAX_VALUE_BYTES ? size : undefined
}
