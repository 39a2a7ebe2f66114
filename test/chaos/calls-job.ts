import { dependency, json, store, topic, topology } from 'millrace'
import { events } from '../../examples/inventory/topology.ts'

export const results = topic('call-results', { value: json() })
export const audits = topic('call-audits', { value: json() })

const lastCalled = store('last-called')
const via = dependency('remote', {
  timeout: '2s',
  retry: { attempts: 1000, backoff: ['50ms', '1s'] },
  breaker: { openFor: '1s' },
})

async function call({ order_id, version }, { idempotencyKey, signal }) {
  const body = JSON.stringify({ order_id, version, call: idempotencyKey })
  const response = await fetch(process.env.CHAOS_REMOTE_URL!, { method: 'POST', body, signal })
  const text = await response.text()
  if (!response.ok) throw new Error(text)
  return JSON.parse(text)
}

/** Each order event is sent to a remote, and a follower then reports the last version that it finds called. */
export default topology('calls', (builder) => {
  const ordered = builder
    .stream(events)
    .groupBy('by-order', (event) => event.order_id)
    .inOrder('versions', { version: (event) => event.version, contiguous: { maxWait: '1h' } })
  const called = ordered.mapAsync('call', call, { via })
  called.to(results)
  const table = called.aggregate(
    lastCalled,
    () => 0,
    (_, { version }) => version,
  )
  ordered
    .after('wait', table, { gap: { records: 5 }, maxWait: '1h' })
    .leftJoin(table, ({ order_id, version }, saw = 0) => ({ order_id, version, saw }))
    .to(audits)
})
