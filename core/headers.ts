import { toBuffer } from './bytes.ts'

export type Header = readonly [name: string, value: Uint8Array | string | null]

/** In the producer's order. A name may repeat, and values read from Kafka are bytes. */
export type Headers = readonly Header[]

export const NO_HEADERS: Headers = Object.freeze([])

/** The last header of this name, as UTF-8 text. */
export function header(headers: Headers, name: string): string | undefined {
  const value = headers.findLast(([each]) => each === name)?.[1]
  return value == null ? undefined : toBuffer(value).toString()
}
