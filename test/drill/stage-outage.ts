import { setTimeout as sleep } from 'node:timers/promises'
import { createPublisher } from 'millrace'
import { entityKey, orders, reviews, type Sync } from '../../examples/integration/sync.ts'
import { waitFor } from '../chaos/wait-for.ts'
import { BAD_EVENTS } from './events.ts'
import type { Site } from './site.ts'

const PATIENCE_MS = 180_000
const ACTS = 5
const [LEAST_SLOTS, MOST_SLOTS] = [5, 50]
/** Several times as long as the breaker stays open. */
const ACT_MS = 8000

/** Each act sends its share of the events, and ends on what the instances report. Throws if that never comes. */
export async function stageOutage(site: Site, events: readonly Sync[], log: (line: string) => void) {
  const { erp, metric, instances } = site
  const until = async (what: string, test: () => Promise<boolean> | boolean) => {
    if (!(await waitFor(PATIENCE_MS, test))) throw instances[0].program.failure(`never got to this: ${what}`)
    log(`  ${what}`)
  }
  const everywhere =
    (test: (figure: number) => boolean, name: string, ...labels: string[]) =>
    async () =>
      (await metric(name, ...labels)).every(test)
  const breakerIs = (state: string) => everywhere((figure) => figure === 1, 'breaker', `state="${state}"`)
  const applied = (type: string) => erp.applied.filter(({ entity_type }) => entity_type === type).length

  await using publisher = await createPublisher({ name: 'shop', ...site.servers })
  const topics = { order: publisher.topic(orders), review: publisher.topic(reviews) }
  let sent = 0
  const act = async (title: string, mood: object) => {
    log(title)
    Object.assign(erp, mood)
    const share = events.slice(sent, sent + events.length / ACTS)
    sent += share.length
    await Promise.all(share.map((event) => topics[event.entity_type].send(event, { key: entityKey(event) })))
  }

  await until(
    'both instances have tasks',
    everywhere((tasks) => tasks > 0, 'tasks', 'state="running"'),
  )
  await act('The ERP is healthy', {})
  await until(`concurrency has grown to ${MOST_SLOTS}`, async () => (await metric('call_slots')).includes(MOST_SLOTS))

  await act('The ERP is slow', { latencyMs: 300 })
  await until(
    `concurrency has shrunk to ${LEAST_SLOTS}`,
    everywhere((slots) => slots === LEAST_SLOTS, 'call_slots'),
  )

  await act('The ERP fails 40% of calls', { latencyMs: 5, failureRate: 0.4 })
  await until('a breaker has opened', async () => (await metric('breaker', 'state="open"')).includes(1))
  instances.pop().program.kill('SIGKILL')
  log('An instance is killed')
  await sleep(ACT_MS)

  await act('The ERP is down', { down: true })
  await until(
    'the survivor has every task',
    everywhere((tasks) => tasks === 18, 'tasks', 'state="running"'),
  )
  await until('the breaker is open', breakerIs('open'))
  log((await site.millrace('shed', 'low', '--for', '1h', '--reason', 'drill')).trimEnd())
  await until(
    'reviews are paused',
    everywhere((paused) => paused > 0, 'partitions_paused', `"${reviews.name}"`, '"shed"'),
  )
  const reviewsBefore = [applied('review'), ...(await metric('records_in_total', `"${reviews.name}"`))]
  await sleep(ACT_MS)

  await act('The ERP recovers', { down: false, failureRate: 0 })
  await until('the breaker has closed', breakerIs('closed'))
  const goodOrders = events.filter(({ entity_type, data }) => entity_type === 'order' && data.total >= 0).length
  await until('every order has gone through', () => applied('order') >= goodOrders)
  const reviewsAfter = [applied('review'), ...(await metric('records_in_total', `"${reviews.name}"`))]
  if (String(reviewsAfter) !== String(reviewsBefore))
    throw new Error(`Reviews applied and read went from ${reviewsBefore} to ${reviewsAfter} while they were shed.`)
  log('  no review was read or called meanwhile')
  await site.millrace('shed', '--end')
  await until('every review has gone through', () => erp.applied.length >= events.length - BAD_EVENTS)
  await until(
    'nothing waits',
    everywhere((waiting) => waiting === 0, 'records_waiting'),
  )
}
