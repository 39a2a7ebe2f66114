export const WINDOW_MS = 10_000
export const JOIN_WITHIN_MS = 1000
export const GRACE_MS = 1000

const EVENTS_PER_MS = 10
const HOUR_MS = 3_600_000
/** In the past, and yet within every topic's retention. */
const START = (Math.floor(Date.now() / HOUR_MS) - 3) * HOUR_MS

export function eventTime(event: number): number {
  return START + Math.floor(event / EVENTS_PER_MS)
}

/** Splits one input in two by order id: about one in `parts` is on the right. */
export function isRight(orderId: string, parts: number): boolean {
  return orderId.charCodeAt(orderId.length - 1) % parts === 0
}

export const TABLE_PARTS = 8
export const STREAM_PARTS = 2
