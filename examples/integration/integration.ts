import { type Call, type Duration, dependency, type Topology, topology } from 'millrace'
import { entities, entityKey, orders, type Receipt, receipts, reviews, type Sync } from './sync.ts'

export type Push = (sync: Sync, call: Call) => Promise<Receipt>

/** The ERP will never take this event. */
export class BadData extends Error {}

const SOURCES = [
  ['orders', orders, 'critical'],
  ['reviews', reviews, 'low'],
] as const

/** Mirrors orders and reviews into a table and into an ERP. `speedUp` divides the waits, for a rehearsal. */
export function integration(push: Push, speedUp = 1): Topology {
  const seconds = (count: number): Duration => `${count / speedUp}s`
  const erp = dependency('erp', {
    concurrency: { min: 5, max: 50, slow: '200ms', fast: '50ms' },
    timeout: '5s',
    permanent: (error) => error instanceof BadData,
    retry: { attempts: 8, backoff: [seconds(1), seconds(60)] },
    breaker: { failureRate: 0.3, window: seconds(30), minCalls: 20, openFor: seconds(30), probes: 3 },
  })

  return topology('integration', (builder) => {
    for (const [name, source, priority] of SOURCES) {
      const events = builder.stream(source, { priority })
      // The table's guard holds in any order, so a hot entity may be spread.
      events
        .repartition(`${name}-spread`, {
          key: entityKey,
          hot: { abovePerSecond: 200, coolAfter: '1h', spreadBy: (sync) => sync.event_id },
        })
        .mapValues(({ event_id: _, ...row }) => row)
        .to(entities)
      // The ERP has no guard, so it gets one call at a time for each entity.
      events
        .groupBy(`${name}-by-entity`, entityKey)
        .deduplicate(`${name}-seen`, { id: (sync) => sync.event_id, retention: '7d' })
        .inOrder(`${name}-versions`, { version: (sync) => sync.version, retention: 'forever' })
        .mapAsync(`${name}-to-erp`, push, { via: erp, maxPending: 100_000 })
        .to(receipts)
    }
  })
}
