import { compareUtf8 } from '../core/bytes.ts'

/** Sub-keys in byte order, both ends included. With no `to`, it has no end. */
export interface Span {
  readonly from: string
  readonly to: string | undefined
}

function startsBy({ from }: Span, subKey: string): boolean {
  return from === '' || compareUtf8(from, subKey) <= 0
}

export function endsBefore({ to }: Span, subKey: string): boolean {
  return to !== undefined && compareUtf8(to, subKey) < 0
}

export function contains(span: Span, subKey: string): boolean {
  return startsBy(span, subKey) && !endsBefore(span, subKey)
}

export function covers(outer: Span, { from, to }: Span): boolean {
  return startsBy(outer, from) && (to === undefined ? outer.to === undefined : !endsBefore(outer, to))
}

/** In order, and joined where they overlap. */
export function withSpan(spans: readonly Span[], added: Span): Span[] {
  const joined: Span[] = []
  for (const span of [...spans, added].sort((a, b) => compareUtf8(a.from, b.from))) {
    const last = joined.at(-1)
    if (!last || endsBefore(last, span.from)) joined.push(span)
    else if (!covers(last, span)) joined[joined.length - 1] = { from: last.from, to: span.to }
  }
  return joined
}
