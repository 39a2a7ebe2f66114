import { dependency, json, store, type Topology, topic, topology } from 'millrace'
import { z } from 'zod'

const base = { id: z.string().min(1), at: z.int() }
export const adEvent = z.discriminatedUnion('type', [
  z.object({ ...base, type: z.literal('click'), link: z.string() }),
  z.object({ ...base, type: z.literal('install') }),
  z.object({ ...base, type: z.literal('purchase'), cents: z.int() }),
])
export type AdEvent = z.infer<typeof adEvent>

export interface Revenue {
  /** The purchase's. */
  readonly id: string
  readonly campaign: string
  readonly cents: number
}

interface Touch {
  readonly at: number
  readonly campaign: string
}

export type CampaignOf = (link: string, signal: AbortSignal) => Promise<string>

export const LINK_CONCURRENCY = 200
export const CLICKS_KEPT = 20

/** Both are keyed by device. */
export const events = topic('ad-events', { value: json(adEvent) })
export const revenue = topic('attributed-revenue', { value: json<Revenue>() })
const recentClicks = store<Touch[]>('recent-clicks', { retention: '7d' })
const recentInstalls = store<Touch[]>('recent-installs', { retention: '180d' })
const links = dependency('links', { concurrency: LINK_CONCURRENCY, timeout: '2s' })

function remember(all: Touch[], next: Touch): Touch[] {
  return [...all, next].sort((a, b) => a.at - b.at).slice(-CLICKS_KEPT)
}

/** A follower may see touches that came after it, so it goes by their times. */
function campaignAt(at: number, all: Touch[] = []): string {
  return all.findLast((touch) => touch.at <= at)?.campaign ?? 'organic'
}

/** Credits each purchase to the campaign of the last click before the device's install. */
export function attribution(campaignOf: CampaignOf, topics = { events, revenue }): Topology {
  return topology('attribution', (builder) => {
    const { click, install, purchase } = builder
      .stream(topics.events, { timestamp: (event) => event.at })
      .groupByKey()
      .deduplicate('seen', { id: (event) => event.id, retention: '1d' })
      .split({
        click: (event) => event.type === 'click',
        install: (event) => event.type === 'install',
        purchase: (event) => event.type === 'purchase',
      })
    const clicks = click
      .mapAsync('resolve', async ({ link, at }, { signal }) => ({ at, campaign: await campaignOf(link, signal) }), {
        via: links,
      })
      .aggregate(recentClicks, () => [], remember)
    const installs = install
      .after('installs-wait', clicks, { gap: '5s', maxWait: '10m', onTimeout: 'release' })
      .leftJoin(clicks, ({ at }, all) => ({ at, campaign: campaignAt(at, all) }))
      .aggregate(recentInstalls, () => [], remember)
    purchase
      .after('purchases-wait', installs, { gap: { records: 100 }, maxWait: '10m', onTimeout: 'release' })
      .leftJoin(installs, ({ id, at, cents }, all) => ({ id, campaign: campaignAt(at, all), cents }))
      .to(topics.revenue)
  })
}
