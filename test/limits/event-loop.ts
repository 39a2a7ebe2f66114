import type { Servers } from '../../bench/servers.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import type { Figure } from './figure.ts'
import { Job } from './job.ts'
import type { OrderTopic } from './orders.ts'

/** The Fastify example drains a backlog. Each scrape gives the delays since the last, the timer's own 10 ms included. */
export async function* eventLoop(servers: Servers, input: OrderTopic): AsyncGenerator<Figure> {
  await createTopics(servers.kafka.brokers, { orders: 1, invoices: 1 })
  const job = new Job(servers, input, {})
  try {
    const { port } = await job.start(['scripts/with-node', 'examples/service/main.ts'])
    const scrape = async (): Promise<string> => (await fetch(`http://127.0.0.1:${port}/metrics`)).text()
    await job.reach(1)
    await scrape()
    await job.reach(input.records)
    const metrics = await scrape()
    for (const [name, limit] of Object.entries({ p99: 50, max: 1000 })) {
      const value = 1000 * Number(new RegExp(`^nodejs_eventloop_lag_${name}_seconds (.*)`, 'm').exec(metrics)?.[1])
      yield { what: `${name} event-loop delay with a backlog of ${input.records} records`, value, limit, unit: 'ms' }
    }
  } finally {
    await job.close()
  }
}
