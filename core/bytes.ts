import { hash } from 'node:crypto'

/** Text stands for its UTF-8 bytes, which saves a copy on the way to a buffer. */
export type Bytes = Uint8Array | string

export function byteLength(bytes: Bytes | null): number {
  return bytes === null ? 0 : typeof bytes === 'string' ? Buffer.byteLength(bytes) : bytes.length
}

/** Shares memory with `bytes` where it can. */
export function toBuffer(bytes: Bytes): Buffer {
  return typeof bytes === 'string' ? Buffer.from(bytes) : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

const SURROGATE_OR_ABOVE = /[\ud800-\uffff]/

/** The order of MySQL's binary columns. JavaScript's own differs beyond U+FFFF. */
export function compareUtf8(a: string, b: string): number {
  if (a === b) return 0
  if (!SURROGATE_OR_ABOVE.test(a)) return a < b ? -1 : 1
  return Buffer.compare(Buffer.from(a), Buffer.from(b))
}

/** 132 bits, as text that is safe in SQL. It is stored, so it must not change. */
export function shortHash(bytes: Bytes): string {
  return hash('sha256', bytes, 'base64url').slice(0, 22)
}
