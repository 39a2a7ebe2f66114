// Attribution in micro-batches: all of a batch's clicks, a barrier, then its installs, then its purchases.
import pLimit from 'p-limit'
import { z } from 'zod'
import { type AdEvent, adEvent, CLICKS_KEPT, LINK_CONCURRENCY } from '../../examples/attribution/attribution.ts'
import { campaignOf } from '../../examples/attribution/link-service.ts'
import { consume, producer, settings } from './consume.ts'

/** The default of Java's `max.poll.records`. */
const BATCH = 500

const topic = `${settings.topicPrefix}-results`
const limit = pLimit(LINK_CONCURRENCY)
const clicks = new Map<string, { at: number; campaign: string }[]>()
const installs = new Map<string, string>()

async function attribute(events: (AdEvent & { device: string })[]): Promise<never[]> {
  await limit.map(
    events.filter((event) => event.type === 'click'),
    async ({ device, at, link }) => {
      const click = { at, campaign: await campaignOf(link) }
      clicks.set(device, [...(clicks.get(device) ?? []), click].sort((a, b) => a.at - b.at).slice(-CLICKS_KEPT))
    },
  )
  for (const { device, at } of events.filter(({ type }) => type === 'install')) {
    installs.set(device, clicks.get(device)?.findLast((click) => click.at <= at)?.campaign ?? 'organic')
  }
  const messages = events
    .filter((event) => event.type === 'purchase')
    .map(({ device, id, cents }) => {
      const value = JSON.stringify({ id, campaign: installs.get(device) ?? 'organic', cents })
      return { topic, key: Buffer.from(device), value: Buffer.from(value) }
    })
  if (messages.length > 0) await producer.send({ messages })
  return []
}

await consume(adEvent.and(z.object({ device: z.string() })), attribute, BATCH)
