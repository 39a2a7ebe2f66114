import { RecordError } from './errors.ts'
import { MAX_KEY_BYTES } from './limits.ts'

/** A key or sub-key that state can be kept under. An integer and its decimal text are one key. */
export function toKey(key: unknown): string {
  const text = toId(key)
  if (text.length * 3 > MAX_KEY_BYTES && Buffer.byteLength(text) > MAX_KEY_BYTES) {
    throw new RecordError(
      'KEY_TOO_LARGE',
      `The key has ${Buffer.byteLength(text)} bytes; the limit is ${MAX_KEY_BYTES}.`,
    )
  }
  return text
}

/** As `toKey`, with no limit on length. */
export function toId(id: unknown): string {
  if (typeof id === 'string') {
    if (id.isWellFormed()) return id
    throw new RecordError('BAD_KEY', 'A key or id holds half a surrogate pair, which UTF-8 cannot tell from another.')
  }
  if (Number.isSafeInteger(id)) return String(id)
  const given = typeof id === 'number' || id == null ? id : `a value of type ${typeof id}`
  throw new RecordError('BAD_KEY', `A key or id must be a string or a safe integer, not ${given}.`)
}
