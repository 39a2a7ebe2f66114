import { MIB } from '../../core/units.ts'
import { contentBytes, type RawRecord } from '../record-batch.ts'
import type { InputFeed } from './input-feed.ts'

const SLICE_BYTES = 2 * MIB

export interface Arrival {
  readonly kind: 'record'
  readonly feed: InputFeed
  readonly raw: RawRecord
}

function isAwaited(feed: InputFeed): boolean {
  return !feed.buffered && feed.behind
}

export function canRead(feeds: readonly InputFeed[]): boolean {
  if (feeds.some((feed) => feed.skippable)) return true
  return feeds.some((feed) => feed.buffered) && !feeds.some(isAwaited)
}

/** Takes records in order of timestamp, and stops short when the next one might be in a feed that is behind. */
export function readSlice(feeds: readonly InputFeed[], limit: number): Arrival[] {
  const slice: Arrival[] = []
  for (let bytes = 0; slice.length < limit && bytes < SLICE_BYTES; ) {
    let next: Arrival | undefined
    for (const feed of feeds) {
      const raw = feed.peek()
      if (!raw && feed.behind) return slice
      if (raw && (!next || raw.timestamp < next.raw.timestamp)) next = { kind: 'record', feed, raw }
    }
    if (!next) break
    next.feed.take(next.raw)
    slice.push(next)
    bytes += contentBytes(next.raw)
  }
  return slice
}
