import { entityKey, type Receipt, type Sync } from '../../examples/integration/sync.ts'
import { isBad } from './events.ts'

export interface Evidence {
  readonly sent: readonly Sync[]
  /** In the order in which the ERP applied them. */
  readonly applied: readonly Sync[]
  readonly receipts: readonly Receipt[]
  readonly deadLetters: readonly Sync[]
}

function outOfOrder(events: readonly Sync[]) {
  const highest = new Map<string, number>()
  return events.filter((event) => {
    const before = highest.get(entityKey(event)) ?? 0
    highest.set(entityKey(event), Math.max(before, event.version))
    return event.version < before
  }).length
}

/** An event has succeeded if the ERP applied it and its receipt was published. */
export function count({ sent, applied, receipts, deadLetters }: Evidence) {
  const byId = new Map(sent.map((event) => [event.event_id, event]))
  const [atErp, answered, dead] = [applied, receipts, deadLetters].map(
    (all) => new Set(all.map(({ event_id }) => event_id)),
  )
  const succeeded = sent.filter(({ event_id }) => atErp.has(event_id) && answered.has(event_id))
  return {
    succeeded: succeeded.length,
    deadLetters: deadLetters.length,
    lost: sent.filter(({ event_id }) => !dead.has(event_id) && !(atErp.has(event_id) && answered.has(event_id))).length,
    outOfOrder: outOfOrder(applied) + outOfOrder(receipts.map(({ event_id }) => byId.get(event_id)!)),
    repeated: applied.length - atErp.size + receipts.length - answered.size,
    wronglyDead: deadLetters.filter((event) => !isBad(event)).length,
  }
}
