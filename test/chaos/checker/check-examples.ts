import type { Violation } from './evidence.ts'
import { type ExampleEvidence, LONGEST_CUSTOMER, type Snapshot } from './example-evidence.ts'

/** Holds the inventory and order-history apps to what their input would give if it came once and in order. */
export function checkExamples(evidence: ExampleEvidence): Violation[] {
  const lives = Map.groupBy(evidence.snapshots, ({ order_id }) => order_id)
  const latest = [...lives.values()].map((life) => life.reduce((a, b) => (b.version_us > a.version_us ? b : a)))
  return [
    ...checkStock(evidence),
    ...checkHistory(evidence, latest),
    ...checkOngoing(evidence, latest),
    ...checkRefusals(evidence),
    ...Object.entries(evidence.imbalances).flatMap(([app, imbalances]) =>
      imbalances.map((text): Violation => ({ kind: 'wrong', message: `${app} does not reconcile. ${text}` })),
    ),
  ]
}

function isRefused({ customer_id }: Snapshot): boolean {
  return customer_id.length > LONGEST_CUSTOMER
}

function describe({ order_id, customer_id, state, created_at, version_us }: Snapshot): string {
  return `${order_id} ${customer_id} ${state} ${new Date(created_at).toISOString()} ${version_us}`
}

/** A sum cannot tell a lost addition from a repeated cancellation. Too little counts as lost, too much as repeated. */
function checkStock({ events, stock }: ExampleEvidence): Violation[] {
  const cancelled = new Set(events.filter(({ type }) => type === 'cancelled').map(({ order_id }) => order_id))
  const distinct = new Map(events.map((event) => [`${event.order_id} ${event.version}`, event]))
  const expected: Record<string, number> = {}
  for (const { order_id, add = [] } of distinct.values()) {
    for (const { sku, quantity } of add) expected[sku] = (expected[sku] ?? 0) + (cancelled.has(order_id) ? 0 : quantity)
  }
  return Object.keys({ ...expected, ...stock }).flatMap((sku): Violation[] => {
    const [wanted, found] = [expected[sku], stock[sku]]
    if (found === wanted) return []
    const kind = wanted === undefined ? 'wrong' : found > wanted ? 'repeated' : 'lost'
    return [{ kind, message: `reserved_stock has ${found ?? 'no row'} for ${sku}, not ${wanted ?? 'no row'}` }]
  })
}

function checkHistory({ history }: ExampleEvidence, latest: readonly Snapshot[]): Violation[] {
  const rows = latest.filter((order) => order.state !== 'erased' && !isRefused(order))
  return compare('order_history', rows.map(describe), history.map(describe))
}

function checkOngoing({ ongoing }: ExampleEvidence, latest: readonly Snapshot[]): Violation[] {
  return compare(
    'the ongoing store',
    latest.filter(({ state }) => state === 'ongoing').map((order) => `${order.customer_id} ${order.order_id}`),
    Object.entries(ongoing).flatMap(([customer, ids]) =>
      ids.length === 0 ? `${customer} with no order` : ids.map((id) => `${customer} ${id}`),
    ),
  )
}

/** Each copy of a refused snapshot is a dead letter, and nothing else is. */
function checkRefusals({ snapshots, deadLetters }: ExampleEvidence): Violation[] {
  return compare(
    'the dead letters',
    snapshots.filter(isRefused).map(describe),
    deadLetters.map(({ code, value }) => (code === 'ROW_REFUSED' ? describe(JSON.parse(value)) : `${code} ${value}`)),
  )
}

function compare(place: string, expected: readonly string[], actual: readonly string[]): Violation[] {
  const [wanted, found] = [expected, actual].map((entries) => Map.groupBy(entries, String))
  return [...new Set([...expected, ...actual])].flatMap((entry): Violation[] => {
    const [times, wantedTimes] = [found, wanted].map((groups) => groups.get(entry)?.length ?? 0)
    if (times === wantedTimes) return []
    const kind = wantedTimes === 0 ? 'wrong' : times < wantedTimes ? 'lost' : 'repeated'
    return [{ kind, message: `"${entry}" is in ${place} ${times} times, not ${wantedTimes}` }]
  })
}
