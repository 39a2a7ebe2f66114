import type { Violation } from './evidence.ts'

interface Versioned {
  readonly order_id: string
  readonly version: number
}

export interface Called extends Versioned {
  /** The idempotency key. */
  readonly call: string
}

export interface CallEvidence {
  /** The input, with every duplicate. */
  readonly events: readonly Versioned[]
  /** What the remote applied, in order. */
  readonly applied: readonly Called[]
  readonly results: readonly Called[]
  readonly audits: readonly (Versioned & { readonly saw: number })[]
}

function versionsOf(records: readonly Versioned[]): Map<string, number[]> {
  const byOrder = Map.groupBy(records, ({ order_id }) => order_id)
  return new Map([...byOrder].map(([order, own]) => [order, own.map(({ version }) => version)]))
}

function checkSequence(place: string, events: readonly Versioned[], records: readonly Versioned[]): Violation[] {
  const [wanted, found] = [versionsOf(events), versionsOf(records)]
  return [...new Set([...wanted.keys(), ...found.keys()])].flatMap((order): Violation[] => {
    const expected = [...new Set(wanted.get(order))].sort((a, b) => a - b)
    const versions = found.get(order) ?? []
    if (String(versions) === String(expected)) return []
    const lost = expected.some((version) => !versions.includes(version))
    const kind = lost ? 'lost' : new Set(versions).size < versions.length ? 'repeated' : 'wrong'
    return [{ kind, message: `${place} has versions [${versions}] of ${order}, not [${expected}]` }]
  })
}

/** Each event is applied, answered and followed once and in order, and no follower passes its leader. */
export function checkCalls({ events, applied, results, audits }: CallEvidence): Violation[] {
  const early = audits.filter(({ saw, version }) => saw < version)
  return [
    ...checkSequence('the remote', events, applied),
    ...checkSequence('call-results', events, results),
    ...checkSequence('call-audits', events, audits),
    ...early.map(
      ({ order_id, version }): Violation => ({ kind: 'wrong', message: `${order_id} ${version} passed its leader` }),
    ),
  ]
}
