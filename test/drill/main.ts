import { connectAdmin } from 'millrace'
import { receipts } from '../../examples/integration/sync.ts'
import integration from '../../examples/integration/topology.ts'
import { readTopic } from '../support/read-topic.ts'
import { count } from './count.ts'
import { BAD_EVENTS, EVENTS, makeEvents } from './events.ts'
import { openSite } from './site.ts'
import { stageOutage } from './stage-outage.ts'

const began = performance.now()
const log = (line: string) => console.log(`${((performance.now() - began) / 1000).toFixed(0).padStart(3)} s  ${line}`)
const failures: string[] = []

log('Starting Kafka, MySQL, the stand-in ERP and two instances')
const site = await openSite()
try {
  const sent = makeEvents()
  await stageOutage(site, sent, log).catch((error) => failures.push(error.message))
  await site.millrace('reconcile').then(
    () => log('reconcile balances'),
    ({ stdout, stderr }) => failures.push(`reconcile does not balance:\n${stdout}${stderr}`),
  )
  await using admin = await connectAdmin(integration, site.servers)
  const counted = count({
    sent,
    applied: site.erp.applied,
    receipts: (await readTopic(site.servers.kafka.brokers, receipts.name)).map(({ value }) => JSON.parse(value!)),
    deadLetters: await Array.fromAsync(admin.deadLetters(), ({ value }) => JSON.parse(String(value))),
  })
  const { succeeded, deadLetters, lost, outOfOrder, repeated, wronglyDead } = counted
  if (repeated > 0) failures.push(`${repeated} events were applied or answered twice.`)
  if (wronglyDead > 0) failures.push(`${wronglyDead} good events are dead letters.`)
  for (const failure of failures) console.error(failure)
  const exact = succeeded === EVENTS - BAD_EVENTS && deadLetters === BAD_EVENTS && lost + outOfOrder === 0
  process.exitCode = exact && failures.length === 0 ? 0 : 1
  console.log(`${succeeded} succeeded, ${deadLetters} dead letters, ${lost} lost, ${outOfOrder} out of order`)
} finally {
  await site.close()
}
