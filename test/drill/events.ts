import type { Sync } from '../../examples/integration/sync.ts'
import { Dice } from '../simulation/dice.ts'

export const EVENTS = 23_000
export const BAD_EVENTS = 13
const ENTITIES = { order: 1500, review: 500 }
const REVIEW_SHARE = 0.25

export function isBad({ data }: Sync) {
  return data.total < 0
}

/** Each entity's versions rise by one. The bad events are spread over the whole run. */
export function makeEvents(): Sync[] {
  const dice = new Dice(1)
  const versions = new Map<string, number>()
  const bad = new Set(Array.from({ length: BAD_EVENTS }, (_, at) => Math.floor(((at + 0.5) * EVENTS) / BAD_EVENTS)))
  return Array.from({ length: EVENTS }, (_, at) => {
    const entity_type = dice.chance(REVIEW_SHARE) ? 'review' : 'order'
    const entity_id = `${entity_type[0]}${dice.below(ENTITIES[entity_type])}`
    const version = (versions.get(entity_id) ?? 0) + 1
    versions.set(entity_id, version)
    return { event_id: `e${at}`, entity_type, entity_id, version, data: { total: bad.has(at) ? -1 : dice.below(1000) } }
  })
}
