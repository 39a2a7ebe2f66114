import { partitionOf } from '../../core/partitioner.ts'
import type { AdEvent } from '../../examples/attribution/attribution.ts'
import { draws } from './draws.ts'
import type { Orders } from './orders.ts'

/** What each device does. Its last click comes too late to get the credit. */
const LIFE = ['click', 'click', 'install', 'click', 'purchase', 'purchase'] as const
/** Devices whose events are interleaved. A prime, so that batches do not line up with it. */
const COHORT = 23
const FIRST_AT = Date.UTC(2026, 0)
const CAMPAIGNS = 50
const DRAW = { hot: 2, campaign: 3, cents: 4, organic: 5 } as const
const ORGANIC_SHARE = 0.1

export interface AdEvents extends Orders {
  event(number: number): AdEvent
  /** Of the purchase with this number. */
  campaign(number: number): string
}

/** One event a millisecond. `hotShare` of the devices are on partition 0, before the rest are spread over all. */
export function generatedAdEvents(seed: number, hotShare: number, partitions: number): AdEvents {
  const { random, below } = draws({ seed, duplicateShare: 0 })
  const stepOf = (number: number): number => Math.floor(number / COHORT) % LIFE.length
  /** A device has the number of its first event. */
  const deviceOf = (number: number): number => number - COHORT * stepOf(number)
  const linked = (click: number): string => `campaign-${below(CAMPAIGNS, click, DRAW.campaign)}`
  const isOrganic = (number: number): boolean => random(deviceOf(number), DRAW.organic) < ORGANIC_SHARE

  function location(number: number): string {
    const device = deviceOf(number)
    const hot = random(device, DRAW.hot) < hotShare
    for (let salt = 0; ; salt++) {
      const name = `device-${device}-${salt}`
      if (!hot || partitionOf('java', name, partitions) === 0) return name
    }
  }

  function event(number: number): AdEvent {
    const step = stepOf(number)
    // An organic device installs first, and then clicks.
    const type = LIFE[isOrganic(number) && step <= 2 ? 2 - step : step]
    const base = { id: String(number), at: FIRST_AT + number }
    if (type === 'click') return { ...base, type, link: `${linked(number)}/${number}` }
    return type === 'install' ? { ...base, type } : { ...base, type, cents: 1 + below(5000, number, DRAW.cents) }
  }

  return {
    identity: JSON.stringify(['ads', seed, hotShare]),
    orderAt: (number) => number,
    json: (number) => JSON.stringify({ device: location(number), ...event(number) }),
    location,
    request: () => undefined,
    event,
    campaign: (number) => (isOrganic(number) ? 'organic' : linked(deviceOf(number) + COHORT)),
  }
}
