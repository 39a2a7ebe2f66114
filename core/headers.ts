export type Header = readonly [name: string, value: Uint8Array | string | null]

/** In the producer's order. A name may repeat, and values read from Kafka are bytes. */
export type Headers = readonly Header[]

export const NO_HEADERS: Headers = Object.freeze([])
